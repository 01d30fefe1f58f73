#pragma once

#include <optional>
#include <string>

#include "faultline/core/telemetry/codec.hpp"

namespace faultline::real {

/// One message between a probe or a worker and the analyzer. docs/nccl-plugin.md gives the layout.
struct Frame {
  // On the wire: append only.
  enum class Kind : std::uint8_t {
    kHello,       ///< protocol version; the token
    kReport,      ///< a report's words
    kIdentity,    ///< from the plugin: rank, world size, GPU, period, process nonce, whether it runs on CPUs; the
                  ///< host's name; then a JobName
    kMembership,  ///< from the plugin: see Membership
    kGoodbye,     ///< the process ends; the Phase that says how, or none if it has finished
    // Between a run's workers and its coordinator.
    kContact,  ///< rank, the steps that it has done plus 1 or else 0; how to reach it
    kReady,
    kGo,       ///< the coordinator's clock at the start of the run, and now
    kStepEnd,  ///< step, time; answered with the length of the checkpoint, if the job has any
    kEffect,   ///< fault, time
    kWrongResult,
    kFailure,  ///< the text says why; to a probe, why it is refused
    kResume,   ///< the steps done, after the contacts
    kWeights,  ///< steps, digest
    kAbort,    ///< an intervention; to a probe, the hang for which its process is to end
    // From the probe in a PyTorch job, and between its injector and the run.
    kStack,    ///< a StackKind; a line for each frame
    kSockets,  ///< for each connection: its number, a hash of its two ends, and the same as the other end sees it
    kCondition,  ///< what the injector is to make true: see real/torch/fault_driver.cpp
    kJoined,     ///< the size of the job, or of its rebuilt group
    kActivity,
    kSave,      ///< the first bytes of a checkpoint have gone to a file
    kQuestion,  ///< its number, which a condition then repeats; whether a step begins
  };

  static constexpr std::uint64_t kProtocolVersion = 1;
  static constexpr std::size_t kLargest = 1 << 20;

  Kind kind = Kind::kHello;
  Words words;
  std::string text;

  /// Throws InputError if there is no such word.
  std::uint64_t word(std::size_t index) const;
  /// The same, for one that must be below `limit`.
  int index(std::size_t index, int limit) const;
  Duration time(std::size_t index) const;
};

std::string to_bytes(const Frame& frame);

inline std::uint64_t word_of(Duration time) { return static_cast<std::uint64_t>(time.count()); }
inline Frame hello(const std::string& token) { return {Frame::Kind::kHello, {Frame::kProtocolVersion}, token}; }

/// Takes the same time wherever the two differ.
bool same_secret(std::string_view given, std::string_view secret);

/// Throws InputError unless the frame is a hello of our protocol with that token.
void check_hello(const Frame& frame, const std::string& token);

/// Cuts a stream of bytes into frames.
class FrameReader {
 public:
  void feed(std::string_view bytes);

  /// Throws InputError for a malformed frame, and for an oversized one as soon as its header has come.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  std::size_t start_ = 0;
};

}  // namespace faultline::real
