// How long a GPU computes in one layer. Each kernel takes the time of its arithmetic, plus that of its memory
// traffic, plus a fixed time to start and drain. So narrow matrices, small micro-batches and many small experts
// come out less efficient by themselves, and a faster precision gains less than its peak promises.
#include "faultline/workloads/layer_time.hpp"

namespace faultline {
namespace {

constexpr double kActivationBytes = 2;

// Values that fused kernels read and write for each token in a forward pass, outside the matrix products.
constexpr double kNormAndResidualAccesses = 7;  // of each hidden value, in each half of a layer
constexpr double kRoutingAccesses = 5;          // of each copy that is sorted to an expert and back
constexpr double kLossAccesses = 5;             // of each logit
constexpr double kUnfusedScoreAccesses = 6;     // of each score, without flash attention

// Kernels in a forward pass, outside the matrix products.
constexpr double kKernelsInAHalf = 4;
constexpr double kRoutingKernels = 24;

// Flash attention works on blocks, and computes the masked half of those on the diagonal too. Backward it makes
// five products where forward has two.
constexpr double kAttentionBlock = 128;
constexpr double kFlashBackward = 2.5;

class KernelTimer {
 public:
  KernelTimer(const Stage& stage, const Gpu& gpu, Pass pass)
      : stage_(stage),
        training_(stage.training),
        model_(training_.model),
        framework_(training_.framework),
        gpu_(gpu),
        tp_(stage.layout.tp),
        is_backward_(pass == Pass::kBackward),
        work_(is_backward_ ? 2 : 1) {}

  LayerTime layer(bool has_experts) const {
    const double tokens = stage_.tokens();
    const double norm =
        elementwise(kNormAndResidualAccesses * model_.hidden * stage_.tokens_outside_tp(), kKernelsInAHalf);
    const double rotary =
        elementwise(2 * (model_.query_width() + model_.key_and_value_width() / 2) * tokens / tp_, 1);
    LayerTime time{.feed_forward = norm + feed_forward(model_.common_ffn(has_experts), tokens, tp_, 1),
                   .scores = scores()};
    time.attention =
        norm + rotary + products(model_.attention(), tokens, tp_, 1, training_.precision) + time.scores;
    if (!has_experts) return time;

    const int experts = model_.experts / stage_.layout.ep;
    const double routed = stage_.routed_tokens();
    time.feed_forward +=
        elementwise(kRoutingAccesses * model_.hidden * tokens / tp_ * model_.experts_per_token, kRoutingKernels);
    time.routed_experts = feed_forward(model_.expert_ffn, routed / experts, stage_.expert_tp(), experts);
    return time;
  }

  double output() const {
    const Matrix logits{1.0 * model_.hidden, 1.0 * model_.vocabulary};
    return products({logits}, stage_.tokens(), tp_, 1, Precision::kBf16) +
           elementwise(kLossAccesses * model_.vocabulary * stage_.tokens() / tp_, kKernelsInAHalf) / work_;
  }

 private:
  double flops_per_second() const { return gpu_.tflops * 1e12 * gpu_.efficiency * kLargeProductGain; }
  double moving(double bytes) const { return bytes / gpu_.memory_bandwidth.bytes_per_second; }
  double starting(double kernels) const { return kernels * to_seconds(framework_.kernel_time); }

  double elementwise(double accesses, double kernels) const {
    return work_ * (moving(accesses * kActivationBytes * framework_.memory_traffic) + starting(kernels));
  }

  /// Bytes for each weight, besides reading it for its product. A gradient is added to its sum, in a kernel of its
  /// own unless that is fused. FSDP copies weights out of what it has gathered, and gradients into what it
  /// reduces.
  double weight_traffic() const {
    const double summing =
        2.0 * width_of(training_.gradient_type) + (framework_.fused_layers ? 0 : 2 * kActivationBytes);
    return (stage_.zero() == 3 ? 2 * kActivationBytes : 0) + (is_backward_ ? summing : 0);
  }

  /// `copies` of each matrix are multiplied in one kernel, each with its own `tokens`.
  double products(const std::vector<Matrix>& matrices, double tokens, int split, int copies,
                  Precision precision) const {
    const double width = bytes_of(precision);
    const double rate = flops_per_second() * speedup_of(precision, gpu_);
    double seconds = 0;
    for (const Matrix& matrix : matrices) {
      const double m = tokens / (matrix.split == Matrix::Split::kTokens ? split : 1);
      const double k = matrix.inputs / (matrix.split == Matrix::Split::kInputs ? split : 1);
      const double n = matrix.outputs / (matrix.split == Matrix::Split::kOutputs ? split : 1);
      // Backward are two products: for the inputs' gradient, and for the weights'.
      const double bytes =
          weight_traffic() * k * n + (is_backward_ ? width * (2 * m * n + k * n + m * k) + kActivationBytes * m * k
                                                   : width * (m * k + k * n) + kActivationBytes * m * n);
      seconds += copies * (work_ * 2 * m * k * n / rate + moving(bytes)) + starting(work_);
      // What comes in is first cast down, and stored both ways round.
      if (width < kActivationBytes)
        seconds +=
            elementwise(copies * m * (is_backward_ ? n : k) * (1 + 2 * width / kActivationBytes), 1) / work_;
    }
    return seconds;
  }

  double feed_forward(double width, double tokens, int split, int copies) const {
    if (width == 0) return 0;
    return products(model_.feed_forward(width), tokens, split, copies, training_.precision) +
           elementwise((model_.gated ? 3 : 2) * width / split * tokens * copies, 1);
  }

  double scores() const {
    const double tokens = stage_.tokens() / tp_;
    const int length = training_.sequence_length;
    if (!framework_.flash_attention)
      return work_ * tokens * model_.score_flops(length) / flops_per_second() +
             elementwise(kUnfusedScoreAccesses * model_.heads * length * tokens, kKernelsInAHalf);
    const double flops = tokens * model_.score_flops(model_.keys_attended(length) + kAttentionBlock);
    return (is_backward_ ? kFlashBackward : 1) * flops / (flops_per_second() * framework_.attention_efficiency) +
           starting(work_);
  }

  const Stage& stage_;
  const Training& training_;
  const Model& model_;
  const Framework& framework_;
  const Gpu& gpu_;
  int tp_;
  bool is_backward_;
  double work_;  ///< relative to a forward pass
};

}  // namespace

double speedup_of(Precision precision, const Gpu& gpu) {
  if (precision == Precision::kNvfp4) return gpu.fp4_speedup;
  return precision == Precision::kFp8 || precision == Precision::kMxfp8 ? gpu.fp8_speedup : 1;
}

double bytes_of(Precision precision) {
  if (precision == Precision::kNvfp4) return 0.5;
  return precision == Precision::kFp8 || precision == Precision::kMxfp8 ? 1 : 2;
}

LayerTime layer_time(const Stage& stage, const Gpu& gpu, bool has_experts, Pass pass) {
  LayerTime time = KernelTimer(stage, gpu, pass).layer(has_experts);
  if (pass == Pass::kForward || stage.training.recompute != Recompute::kSelective) return time;
  const LayerTime forward = KernelTimer(stage, gpu, Pass::kForward).layer(has_experts);
  const double share = stage.training.framework.selective_share;
  time.attention += share > 0 ? share * forward.attention : forward.scores;
  time.feed_forward += share * forward.feed_forward;
  time.routed_experts += share * forward.routed_experts;
  return time;
}

double output_time(const Stage& stage, const Gpu& gpu, Pass pass) {
  return KernelTimer(stage, gpu, pass).output();
}

}  // namespace faultline
