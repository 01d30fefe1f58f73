#pragma once

#include "faultline/real/watch/job_feed.hpp"

namespace faultline::real {

/// Takes the calls of probes, and hands each to the feed of its job.
class ProbeServer {
 public:
  struct Owner {
    /// Throws InputError to refuse the process.
    std::function<std::shared_ptr<JobFeed>(const JobName&)> feed_for;
    std::function<void(const std::string&)> on_notice;
  };

  /// The loop must not run once this is gone.
  ProbeServer(Loop& loop, std::string token, Owner owner)
      : loop_(loop), token_(std::move(token)), owner_(std::move(owner)) {}

  /// Returns the address that it got. Throws InputError if it cannot listen, or may not: beyond loopback it needs
  /// a token.
  Address listen(const Address& address);

  int connections() const { return connections_; }
  std::uint64_t refusals() const { return refusals_; }
  std::uint64_t reports() const { return reports_; }

 private:
  struct Caller {
    std::weak_ptr<FrameChannel> channel;
    Duration heard_at;
    std::shared_ptr<JobFeed> feed;
    JobFeed::Session session = 0;
    bool has_greeted = false;
    bool is_dropped = false;  ///< by us
  };

  void accept(std::shared_ptr<Socket> socket);
  void take(Caller& caller, const Frame& frame);
  void close_when_silent(const std::shared_ptr<Caller>& caller);
  void say_now_and_then(const std::string& notice);

  Loop& loop_;
  std::string token_;
  Owner owner_;
  int connections_ = 0;
  std::uint64_t refusals_ = 0;
  std::uint64_t reports_ = 0;
  std::set<std::string> said_;
  Duration forget_at_{};
};

/// Throws InputError for an address beyond loopback without a token.
void require_token_beyond_loopback(const Address& address, const std::string& token);

/// Raises this process's limit on open files as far as it may. Children that start later inherit it.
void allow_many_connections();

}  // namespace faultline::real
