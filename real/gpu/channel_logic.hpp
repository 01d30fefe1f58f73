#pragma once

// What one block of a collective's kernel decides, apart from CUDA, so that a CPU can run it in tests.

#include <cstdint>

#ifdef __CUDACC__
#define FAULTLINE_ANYWHERE __host__ __device__
#else
#define FAULTLINE_ANYWHERE
#endif

namespace faultline::real::gpu {

/// A word that another GPU or a CPU thread reads or writes meanwhile.
struct SharedWord {
  FAULTLINE_ANYWHERE std::uint64_t load() const {
#ifdef __CUDA_ARCH__
    const std::uint64_t seen = *static_cast<const volatile std::uint64_t*>(&value);
    __threadfence_system();
    return seen;
#else
    return __atomic_load_n(&value, __ATOMIC_ACQUIRE);
#endif
  }

  FAULTLINE_ANYWHERE void store(std::uint64_t next) {
#ifdef __CUDA_ARCH__
    __threadfence_system();
    *static_cast<volatile std::uint64_t*>(&value) = next;
#else
    __atomic_store_n(&value, next, __ATOMIC_RELEASE);
#endif
  }

  /// For a word with a single writer.
  FAULTLINE_ANYWHERE void add(std::uint64_t more) { store(load() + more); }

  std::uint64_t value = 0;
};

/// A lane of the probe, in pinned host memory that the kernel writes and a CPU thread reads. Times are
/// nanoseconds.
struct LaneFrame {
  SharedWord sends_posted, sends_started, sends_done, receives_posted, receives_done, bytes_sent;
  SharedWord gpu_wait, peer_wait, wire;
};

/// Where the two ends of a connection meet. The receiver pulls, so that two children never add into a parent at
/// once.
struct Mailbox {
  SharedWord source;    ///< the address of the message that is offered
  SharedWord offered;   ///< its tag
  SharedWord posted;    ///< the tag that the receiver is ready for
  SharedWord moved;     ///< bytes, over the life of the connection
  SharedWord consumed;  ///< the tag of the last whole message
};

/// Set by the CPU while the kernel runs.
struct Controls {
  SharedWord abort;
  SharedWord frozen;
  SharedWord ignore_halts;
};

/// One end of one message.
struct Action {
  enum Stage : int { kNew, kPosted, kMoving, kDone };

  int round = 0;
  bool is_send = false;
  bool reduce = false;
  std::uint64_t tag = 0;
  unsigned char* data = nullptr;
  std::uint64_t bytes = 0;
  Mailbox* mailbox = nullptr;
  LaneFrame* lane = nullptr;
  const SharedWord* rate = nullptr;  ///< of the path, in bytes a second; 0 while it is down
  std::uint64_t sharers = 1;         ///< connections that divide that rate

  Stage stage = kNew;
  std::uint64_t since = 0;  ///< a sender's time up to here is counted; a receiver's link is reserved up to here
  std::uint64_t moved = 0;  ///< a sender's last sight of the mailbox's; a receiver's bytes of this message
};

/// One member's actions on one channel, in the order of their rounds.
struct ChannelProgram {
  Action* actions = nullptr;
  int count = 0;
  int halt_round = 0;
};

/// What the block's threads do next, together.
struct Work {
  enum Kind : int { kIdle, kCopy, kFinished };

  Kind kind = kIdle;
  unsigned char* to = nullptr;
  const unsigned char* from = nullptr;
  std::uint64_t bytes = 0;
  bool reduce = false;
};

/// One thread's share of a copy.
FAULTLINE_ANYWHERE inline void copy_share(const Work& work, unsigned thread, unsigned threads) {
  // Volatile, as another kernel wrote the source, and this GPU may still cache what was there before.
  const volatile unsigned char* from = work.from;
  for (std::uint64_t i = thread; i < work.bytes; i += threads) {
    work.to[i] = static_cast<unsigned char>(from[i] + (work.reduce ? work.to[i] : 0));
  }
}

class ChannelWalker {
 public:
  FAULTLINE_ANYWHERE ChannelWalker(const ChannelProgram& program, const Controls& controls, std::uint64_t now)
      : program_(program), controls_(controls), idle_since_(now) {}

  /// Never waits. The work that it returned last must have been done.
  FAULTLINE_ANYWHERE Work next(std::uint64_t now) {
    if (copying_ != nullptr) finish_copy();
    while (first_ < program_.count && program_.actions[first_].stage == Action::kDone) ++first_;
    if (first_ == program_.count || controls_.abort.load() != 0) return {Work::kFinished};
    const int round = program_.actions[first_].round;
    const bool is_halted = round >= program_.halt_round && controls_.ignore_halts.load() == 0;
    if (is_halted || controls_.frozen.load() != 0) return {};

    // All of a round is posted before any of it is copied.
    Action* ready = nullptr;
    for (int i = first_; i < program_.count && program_.actions[i].round == round; ++i) {
      Action& action = program_.actions[i];
      if (action.is_send) {
        follow_send(action, now);
      } else if (can_pull(action, now) && (ready == nullptr || action.since < ready->since)) {
        ready = &action;
      }
    }
    return ready == nullptr ? Work{} : begin_copy(*ready, now);
  }

 private:
  static constexpr std::uint64_t kSecond = 1'000'000'000;
  static constexpr std::uint64_t kSlicesASecond = 500;

  FAULTLINE_ANYWHERE static std::uint64_t lap(Action& action, std::uint64_t now) {
    const std::uint64_t elapsed = now - action.since;
    action.since = now;
    return elapsed;
  }

  FAULTLINE_ANYWHERE void follow_send(Action& send, std::uint64_t now) {
    Mailbox& mailbox = *send.mailbox;
    if (send.stage == Action::kNew) {
      send.since = now;
      send.moved = mailbox.moved.load();
      send.lane->gpu_wait.add(now - idle_since_);
      send.lane->sends_posted.add(1);
      mailbox.source.store(reinterpret_cast<std::uint64_t>(send.data));
      mailbox.offered.store(send.tag);
      send.stage = Action::kPosted;
    }
    // Read first: a quick receiver has posted its next message by the time this one is seen to be consumed.
    const bool was_posted = mailbox.posted.load() == send.tag;
    const bool is_consumed = mailbox.consumed.load() == send.tag;
    if (send.stage == Action::kPosted && (was_posted || is_consumed)) {
      send.lane->peer_wait.add(lap(send, now));
      send.lane->sends_started.add(1);
      send.stage = Action::kMoving;
    }
    if (send.stage != Action::kMoving) return;
    const std::uint64_t moved = mailbox.moved.load();
    if (moved == send.moved && !is_consumed) return;
    send.lane->wire.add(lap(send, now));
    send.lane->bytes_sent.add(moved - send.moved);
    send.moved = moved;
    if (!is_consumed) return;
    send.lane->sends_done.add(1);
    send.stage = Action::kDone;
    idle_since_ = now;
  }

  FAULTLINE_ANYWHERE static std::uint64_t slice_of(const Action& receive, std::uint64_t rate) {
    const std::uint64_t most = rate / kSlicesASecond + 1;
    return receive.bytes - receive.moved < most ? receive.bytes - receive.moved : most;
  }

  FAULTLINE_ANYWHERE static std::uint64_t time_of(std::uint64_t bytes, std::uint64_t rate) {
    return static_cast<std::uint64_t>(static_cast<double>(bytes) / static_cast<double>(rate) * kSecond);
  }

  FAULTLINE_ANYWHERE bool can_pull(Action& receive, std::uint64_t now) {
    if (receive.stage == Action::kNew) {
      receive.lane->receives_posted.add(1);
      receive.mailbox->posted.store(receive.tag);
      receive.stage = Action::kPosted;
    }
    if (receive.stage == Action::kPosted && receive.mailbox->offered.load() == receive.tag) {
      receive.stage = Action::kMoving;
      receive.since = now;
    }
    if (receive.stage != Action::kMoving) return false;
    const std::uint64_t rate = receive.rate->load() / receive.sharers;
    if (rate == 0) receive.since = now;
    return rate > 0 && now >= receive.since + time_of(slice_of(receive, rate), rate);
  }

  FAULTLINE_ANYWHERE Work begin_copy(Action& receive, std::uint64_t now) {
    const std::uint64_t rate = receive.rate->load() / receive.sharers;
    if (rate == 0) return {};
    copying_ = &receive;
    copy_bytes_ = slice_of(receive, rate);
    const std::uint64_t reserved = receive.since + time_of(copy_bytes_, rate);
    receive.since = reserved < now ? reserved : now;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address crosses between GPUs as a word.
    const auto* source = reinterpret_cast<const unsigned char*>(receive.mailbox->source.load());
    return {Work::kCopy, receive.data + receive.moved, source + receive.moved, copy_bytes_, receive.reduce};
  }

  FAULTLINE_ANYWHERE void finish_copy() {
    Action& receive = *copying_;
    copying_ = nullptr;
    receive.moved += copy_bytes_;
    receive.mailbox->moved.add(copy_bytes_);
    if (receive.moved < receive.bytes) return;
    receive.lane->receives_done.add(1);
    receive.mailbox->consumed.store(receive.tag);
    receive.stage = Action::kDone;
  }

  ChannelProgram program_;
  const Controls& controls_;
  int first_ = 0;  ///< all actions before it are done
  std::uint64_t idle_since_;
  Action* copying_ = nullptr;
  std::uint64_t copy_bytes_ = 0;
};

}  // namespace faultline::real::gpu
