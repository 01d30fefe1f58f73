#include "faultline/real/watch/server.hpp"

#include <utility>

#include <fmt/core.h>
#include <sys/resource.h>

#include "faultline/core/error.hpp"

namespace faultline::real {
namespace {

// A machine that dies closes no connection, and its ranks would keep the restarted job out.
constexpr Duration kLongestSilence = 10s;
constexpr int kMostSilentPeriods = 3;

// For what the process needs besides the probes' connections.
constexpr int kSpareFiles = 64;

// A refused probe calls again every period.
constexpr Duration kQuietTime = 10min;

rlimit file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

void require_token_beyond_loopback(const Address& address, const std::string& token) {
  if (!token.empty() || Loop::make()->is_loopback(address)) return;
  throw InputError(to_string(address) +
                   " can be reached from other machines; set FAULTLINE_TOKEN to a secret, here and in the job");
}

void allow_many_connections() {
  rlimit limit = file_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Address ProbeServer::listen(const Address& address) {
  require_token_beyond_loopback(address, token_);
  return loop_.listen(address, [this](std::shared_ptr<Socket> socket) { accept(std::move(socket)); });
}

void ProbeServer::accept(std::shared_ptr<Socket> socket) {
  const std::string peer = socket->peer();
  const auto channel = std::make_shared<FrameChannel>(std::move(socket), true);
  const auto caller = std::make_shared<Caller>(Caller{channel, machine_time()});
  ++connections_;
  channel->start(
      [this, caller](const Frame& frame) { take(*caller, frame); },
      [this, caller, peer](const std::string& fault) {
        if (caller->feed)
          std::exchange(caller->feed, nullptr)->close(caller->session, fault.empty() && !caller->is_dropped);
        --connections_;
        if (fault.empty()) return;
        ++refusals_;
        say_now_and_then(fmt::format("ended a connection from {}: {}", peer, fault));
      });
  close_when_silent(caller);
}

void ProbeServer::take(Caller& caller, const Frame& frame) {
  caller.heard_at = machine_time();
  if (!std::exchange(caller.has_greeted, true)) return check_hello(frame, token_);
  if (!caller.feed) {
    if (frame.kind != Frame::Kind::kIdentity) throw InputError("it has not said which rank of which job it is");
    const rlim_t files = file_limit().rlim_cur;
    const std::uint64_t needed = std::max<std::uint64_t>(frame.word(1), connections_);
    if (needed >= files - std::min<rlim_t>(files, kSpareFiles))
      throw InputError(
          fmt::format("this job of {} ranks cannot be watched, as this process may open only {} files; raise the "
                      "hard limit (ulimit -Hn, or LimitNOFILE= under systemd)",
                      frame.word(1), files));
    JobName job = JobName::from_frame(frame);
    for (std::string* text : {&job.name, &job.slurm_job}) *text = printable_name(*text);
    caller.feed = owner_.feed_for(job);
    caller.session = caller.feed->open(job, caller.channel);
  }
  reports_ += frame.kind == Frame::Kind::kReport ? 1 : 0;
  caller.feed->take(caller.session, frame);
}

void ProbeServer::close_when_silent(const std::shared_ptr<Caller>& caller) {
  const std::shared_ptr<FrameChannel> channel = caller->channel.lock();
  if (!channel) return;
  const Duration periods = caller->feed ? kMostSilentPeriods * caller->feed->period() : 0s;
  const Duration deadline = caller->heard_at + std::max(kLongestSilence, periods);
  caller->is_dropped = machine_time() >= deadline;
  if (caller->is_dropped) return channel->close();
  loop_.at(deadline, [this, caller] { close_when_silent(caller); });
}

void ProbeServer::say_now_and_then(const std::string& notice) {
  if (machine_time() >= forget_at_) said_.clear(), forget_at_ = machine_time() + kQuietTime;
  if (said_.insert(notice).second) owner_.on_notice(notice);
}

}  // namespace faultline::real
