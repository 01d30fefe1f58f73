#include "faultline/real/plugin/reporter.hpp"

#include <csignal>
#include <cstdio>
#include <thread>
#include <utility>

#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/real/wire/loop.hpp"

namespace faultline::plugin {
namespace {

using real::environment;
using real::Frame;
using real::to_bytes;

constexpr Duration kCatchUpInterval = 10ms;
// NVML averages the GPU's use over a sixth of a second at least.
constexpr Duration kDeviceInterval = 150ms;
constexpr Duration kStreamInterval = 5ms;
constexpr Duration kLongestFarewell = 500ms;
constexpr std::size_t kMostUnsent = 1 << 18;
constexpr int kStatusOfHang = 75;  // EX_TEMPFAIL

/// The job's signals are for the job's threads.
void block_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

timespec timespec_of(Duration time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

Phase ending_of(int exit_status) {
  constexpr int kBySignal = 128;
  if (exit_status == kBySignal + SIGTERM || exit_status == kBySignal + SIGINT) return Phase::kCancelled;
  return exit_status == 0 ? Phase::kFinished : Phase::kFailed;
}

Reporter::Reporter(Tracks& tracks, const Identity& identity)
    : identity_(identity),
      tracks_(tracks),
      summarizer_(tracks),
      address_(real::parse_address(environment("FAULTLINE_ADDRESS").value_or(std::to_string(real::kWatchPort)))) {
  if (const auto period = environment("FAULTLINE_PERIOD"))
    period_ = std::max(parse_duration(*period), kCatchUpInterval);
  const auto word = [](int number) { return static_cast<std::uint64_t>(number); };
  const Words words{word(identity.rank),
                    word(identity.world_size),
                    word(identity.gpu),
                    real::word_of(period_),
                    hash_of(getpid(), machine_time().count()),
                    identity.runs_on_cpus ? 1U : 0U,
                    identity.runs_on_cpus ? 0 : std::hash<std::string>{}(gpu_model()),
                    identity.is_rebuilt ? 1U : 0U};
  Frame who{Frame::Kind::kIdentity, words, node_name()};
  job_.add_to(who);
  introduction_ = to_bytes(real::hello(environment("FAULTLINE_TOKEN").value_or(""))) + to_bytes(who);
  if (identity.runs_on_cpus) {
    sockets_.emplace(identity.store_port);
    sockets_slot_ = summarizer_.change_program([&](ProgramCalls& program, Phase, Duration) {
      return program.add_group(
          {real::Membership::kSockets, identity.world_size, identity.rank, false, "sockets", {1, 0}});
    });
  }
  wake_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  std::thread([this] { run(); }).detach();
}

/// On a thread of its own, so that a driver that blocks does not stop the heartbeat.
void Reporter::repeat(Duration interval, std::function<void(Duration now)> sample) {
  std::thread([this, interval, sample = std::move(sample)] {
    block_signals();
    try {
      for (; !has_ended(ending_); std::this_thread::sleep_for(interval)) sample(machine_time());
    } catch (const std::exception& error) {
      std::fprintf(stderr, "faultline: warning: rank %d no longer reads its GPU: %s\n", identity_.rank,
                   error.what());
    }
  }).detach();
}

void Reporter::watch_gpu() {
  const std::string bus_id = bus_id_of_current_gpu();
  if (bus_id.empty() || has_gpu_.exchange(true)) return;
  repeat(kDeviceInterval, [this, bus_id, before = machine_time()](Duration now) mutable {
    if (devices_ == nullptr) devices_ = new Devices(bus_id);
    const Duration elapsed = now - std::exchange(before, now);
    devices_.load()->sample(tracks_.phase == Phase::kTraining ? elapsed : 0s);
  });
}

StreamWaits& Reporter::stream_waits() {
  if (stream_waits_) return *stream_waits_;
  StreamWaits& waits = stream_waits_.emplace();
  summarizer_.follow(waits);
  repeat(kStreamInterval, [&waits](Duration now) { waits.poll(now); });
  return waits;
}

void Reporter::offer_stack(real::StackKind kind, std::string frames) {
  const Words words{static_cast<std::uint64_t>(kind)};
  const std::lock_guard lock(stacks_mutex_);
  std::erase_if(stacks_, [&](const Frame& older) { return older.words == words; });
  stacks_.push_back({Frame::Kind::kStack, words, std::move(frames)});
}

void Reporter::say_goodbye(Phase ending, int fatal_signal) {
  if (!has_ended(ending_)) fatal_signal_ = fatal_signal;
  Phase none = Phase::kTraining;
  ending_.compare_exchange_strong(none, ending);
  eventfd_write(wake_, 1);
  const Duration give_up_at = machine_time() + kLongestFarewell;
  const timespec pause = timespec_of(1ms);
  while (!has_stopped_ && machine_time() < give_up_at) nanosleep(&pause, nullptr);
}

void Reporter::close_in_child() const {
  if (socket_ >= 0) close(socket_);
}

void Reporter::run() {
  block_signals();
  try {
    for (Duration now = machine_time(), due = now; !has_ended(ending_);) {
      const Duration before = std::exchange(now, machine_time());
      if (sockets_) sockets_->sample(now - before);
      summarizer_.catch_up();
      if (now >= due) {
        due = std::max(due + period_, now);
        send_period();
      }
      flush();
      const Duration next = std::min(now + (sockets_ ? sockets_->interval() : kCatchUpInterval), due);
      const timespec rest = timespec_of(std::max(next - machine_time(), Duration{}));
      std::array<pollfd, 2> files{{{.fd = wake_, .events = POLLIN}, {.fd = socket_, .events = POLLIN}}};
      ppoll(files.data(), files.size(), &rest, nullptr);
      if (files[1].revents != 0) listen();
    }
    finish();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "faultline: warning: the probe of rank %d has stopped, and the job goes on: %s\n",
                 identity_.rank, error.what());
  }
  disconnect();
  has_stopped_ = true;
}

void Reporter::listen() {
  std::array<char, 1024> bytes{};
  const ssize_t count = recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  try {
    answers_.feed({bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
    while (const std::optional<Frame> frame = answers_.next()) {
      if (frame->kind == Frame::Kind::kFailure) warn_of_analyzer("has refused this process, as " + frame->text);
      if (frame->kind == Frame::Kind::kAbort && job_.ends_on_hang) end_process(frame->text);
    }
    if (count > 0) return;
  } catch (const InputError&) {
    warn_of_analyzer("is some other program");
  }
  warn_of_analyzer("cannot be reached");
  disconnect();
}

/// No handler of the job's runs, as its threads may hold any lock, and a status of 0 would end it for good.
void Reporter::end_process(const std::string& hang) {
  const std::string line =
      "faultline: rank " + std::to_string(identity_.rank) + " ends, as the job hangs: " + hang + '\n';
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
  ending_ = Phase::kCancelled;
  finish();
  syscall(SYS_exit_group, kStatusOfHang);
}

void Reporter::finish() {
  has_warned_ = true;
  send_period();
  unsent_ +=
      to_bytes({Frame::Kind::kGoodbye,
                {static_cast<std::uint64_t>(ending_.load()), static_cast<std::uint64_t>(fatal_signal_.load())}});
  const Duration give_up_at = machine_time() + kLongestFarewell / 2;
  for (flush(); socket_ >= 0 && !unsent_.empty() && machine_time() < give_up_at; flush())
    std::this_thread::sleep_for(1ms);
}

void Reporter::send_period() {
  Report report = summarizer_.report();
  if (const Devices* devices = devices_) devices->add_to(report);
  report.symptoms.collecting = collecting_;
  if (summarizer_.has_drifted() && !std::exchange(has_warned_of_drift_, true)) {
    std::fputs(
        "faultline: warning: NCCL gives ops the kernel times of earlier ones, as it does after an all-to-all or "
        "without NCCL_ALLGATHERV_ENABLE=0, so slowness may go unseen\n",
        stderr);
  }
  if (socket_ < 0 && !connect()) return warn_of_analyzer("cannot be reached");
  if (unsent_.size() > kMostUnsent) return warn_of_analyzer("does not keep up");

  std::string descriptions;
  for (const Frame& frame : summarizer_.memberships()) descriptions += to_bytes(frame);
  if (sockets_) {
    sockets_->scan();
    descriptions += to_bytes(sockets_->ends());
    report.communicators[sockets_slot_].lanes = sockets_->lanes();
  }
  if (descriptions != descriptions_sent_) unsent_ += descriptions_sent_ = descriptions;
  {
    const std::lock_guard lock(stacks_mutex_);
    for (const Frame& stack : std::exchange(stacks_, {})) unsent_ += to_bytes(stack);
  }
  Frame frame{Frame::Kind::kReport};
  encode(report, frame.words);
  unsent_ += to_bytes(frame);
}

void Reporter::warn_of_analyzer(std::string_view trouble) {
  if (std::exchange(has_warned_, true)) return;
  std::fprintf(stderr, "faultline: warning: the analyzer at %s %s; rank %d goes on, and keeps trying\n",
               to_string(address_).c_str(), std::string(trouble).c_str(), identity_.rank);
}

bool Reporter::connect() {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address_.host.c_str(), std::to_string(address_.port).c_str(), &wanted, &found) != 0)
    return false;
  // IPv4 first, as the analyzer does.
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
  socket_ = socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket_ >= 0 && ::connect(socket_, chosen->ai_addr, chosen->ai_addrlen) != 0 && errno != EINPROGRESS)
    disconnect();
  freeaddrinfo(found);
  unsent_ = introduction_;
  descriptions_sent_.clear();
  answers_ = {};
  return socket_ >= 0;
}

void Reporter::flush() {
  if (socket_ < 0 || unsent_.empty()) return;
  const ssize_t sent = send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, sent);
  } else if (errno != EAGAIN && errno != EINTR) {
    if (!has_ended(ending_)) listen();
    warn_of_analyzer("cannot be reached");
    disconnect();
  }
}

void Reporter::disconnect() {
  if (const int closing = socket_.exchange(-1); closing >= 0) close(closing);
}

}  // namespace faultline::plugin
