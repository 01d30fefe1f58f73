#include "faultline/detectors/analyzer/edge_test.hpp"

#include <algorithm>
#include <utility>

namespace faultline::analyzer {
namespace {

constexpr double kSlowerThanPast = 1.3;
constexpr double kSlowerThanPeers = 1.65;
constexpr double kSlowerThanNominal = 1.2;
constexpr int kObservationsToConfirm = 3;
constexpr int kLongestGap = 30;

// Latency makes a byte of a small message dearer, so only like sizes are compared.
constexpr double kLikeSize = 1.15;
constexpr std::size_t kMostSizes = 12;

}  // namespace

const EdgeTest::Usual* EdgeTest::usual_for(const Sent& sent) const {
  const double size = sent.message_size();
  const auto found = std::ranges::find_if(usual_, [&](const Usual& usual) {
    return size < usual.message_size * kLikeSize && usual.message_size < size * kLikeSize;
  });
  return found == usual_.end() ? nullptr : &*found;
}

bool EdgeTest::is_blatant(const Sent& sent, const Context& context) const {
  const Usual* usual = usual_for(sent);
  return usual != nullptr &&
         sent.cost() >
             std::max(usual->cost * kSlowerThanPast, context.healthy_cost * kSlowerThanNominal) * context.sharing;
}

void EdgeTest::observe(const Sent& sent, const Context& context) {
  const Usual* usual = usual_for(sent);
  const bool blatant = is_blatant(sent, context);
  // One observation may have been lucky in what it shared its links with.
  const bool past_slow =
      blatant || (usual != nullptr && usual->observations > 1 && sent.cost() > usual->cost * kSlowerThanPast);
  const bool peer_slow =
      context.peer_cost && sent.cost() > *context.peer_cost * kSlowerThanPeers * context.peer_tolerance;
  clearly_normal_ = !past_slow && !peer_slow;
  if (clearly_normal_ || sent.cost() <= context.healthy_cost * kSlowerThanNominal) {
    // With nothing to compare it with, an observation neither clears an edge nor teaches what is usual for it.
    if (usual != nullptr || by_peers_alone_ || !is_suspect()) note_normal(sent);
    return;
  }

  if (abnormal_++ == 0) suspect_since_ = context.start;
  unlearned_.reset();
  longest_gap_ = std::max(longest_gap_, abnormal_ > 1 ? normal_run_ : 0);
  normal_run_ = 0;
  ++streak_;
  if (blatant) ++blatant_;
  by_peers_alone_ = !past_slow;

  slowdown_ = sent.cost() / (past_slow ? usual->cost : *context.peer_cost);
  confirmed_ = confirmed_ || streak_ >= kObservationsToConfirm || blatant_ >= kObservationsToConfirm;
}

void EdgeTest::note_normal(const Sent& sent) {
  streak_ = 0;
  ++normal_run_;
  const int patience = confirmed_ ? 2 + 3 * longest_gap_ : (blatant_ > 0 ? kLongestGap : 0);
  if (normal_run_ > patience) {
    abnormal_ = blatant_ = longest_gap_ = 0;
    confirmed_ = false;
  }
  if (const std::optional<Sent> earlier = std::exchange(unlearned_, std::nullopt)) learn(*earlier);
  const Usual* usual = usual_for(sent);
  if (usual == nullptr || usual->observations < 2) {
    learn(sent);
  } else {
    unlearned_ = sent;
  }
}

void EdgeTest::learn(const Sent& sent) {
  if (const Usual* known = usual_for(sent)) {
    Usual& usual = usual_[known - usual_.data()];
    usual.cost = std::max(usual.cost, sent.cost());
    ++usual.observations;
    return;
  }
  if (usual_.size() == kMostSizes) usual_.erase(std::ranges::min_element(usual_, {}, &Usual::observations));
  usual_.push_back({sent.message_size(), sent.cost(), 1});
}

}  // namespace faultline::analyzer
