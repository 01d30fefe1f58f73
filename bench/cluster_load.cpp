// A cluster's worth of probes for a watch: cluster_load ADDRESS SECONDS [SHARE OF 200 JOBS]. Each job plays the
// telemetry of a simulated one, under its own name and on its own hosts, and is followed by another at a random
// time. It prints a line of JSON for each job that has ended, with the fault that was planted in it.
#include <cstdio>
#include <random>

#include <fmt/core.h>

#include "faultline/config/load.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/job/probe_profiles.hpp"
#include "faultline/real/watch/server.hpp"
#include "faultline/sim/simulate.hpp"
#include "faultline/support/json_value.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline {
namespace {

using real::Frame;
using real::to_bytes;

constexpr int kLongestJob = 100;  // periods
constexpr int kShortestJob = 65;

/// What the probes of one simulated job send.
struct Tape final : TelemetrySink {
  Tape(int ranks, std::string its_kind, Rank its_culprit) : kind(std::move(its_kind)), culprit(its_culprit) {
    const std::string fault = kind.empty() ? ""
                                           : fmt::format("{{kind: {}, rank: {}, at: 25s{}}}", kind, culprit,
                                                         kind == "throttle" ? ", factor: 2" : "");
    const Scenario scenario =
        parse_scenario(fmt::format("{{cluster: {{nodes: {}}}, workload: {{model: llama3-8b, parallelism: {{tp: 4, "
                                   "pp: 2}}, global_batch: {}, noise: {{jitter: 1%}}}}, faults: [{}]}}",
                                   ranks / 8, ranks / 2, fault),
                       "load");
    const DescribedJob job(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
    manifest = manifest_for_detectors(job.job(), scenario.telemetry);
    periods.emplace_back(ranks);
    Timeline timeline(scenario.faults, scenario.cluster);
    sim::simulate(job.job(), timeline, {.duration = kLongestJob * 1s, .telemetry = scenario.telemetry}, *this);
  }

  /// A probe knows its peers by their places in its groups.
  void receive(const Report& simulated, Duration /*now*/) override {
    Report report = simulated;
    for (CommunicatorReport& each : report.communicators) {
      const auto to_member = [&](Rank& peer) {
        peer = peer == kNoRank ? peer : manifest.communicators[each.id].member_of(peer);
      };
      to_member(each.current.send_to);
      to_member(each.current.receive_from);
      for (Lane& lane : each.lanes) to_member(lane.peer);
    }
    Frame frame{Frame::Kind::kReport};
    encode(report, frame.words);
    periods.back()[report.rank] = to_bytes(frame);
  }

  void tick(Duration /*now*/) override { periods.emplace_back(manifest.rank_count()); }

  std::string introduction(Rank rank, const std::string& job, std::uint64_t nonce) const {
    const auto word = [](auto number) { return static_cast<std::uint64_t>(number); };
    Frame identity{Frame::Kind::kIdentity,
                   {word(rank), word(manifest.rank_count()), word(rank % 8), real::word_of(1s), nonce},
                   fmt::format("{}-node{}", job, rank / 8)};
    real::JobName{job}.add_to(identity);
    std::string bytes = to_bytes(real::hello("")) + to_bytes(identity);
    for (int id = 0; id < std::ssize(manifest.communicators); ++id) {
      const CommunicatorInfo& group = manifest.communicators[id];
      if (!contains(group.ranks, rank)) continue;
      const bool sends = group.label.find("pp") != std::string::npos;
      bytes += to_bytes(real::Membership{word(id + 1), static_cast<int>(group.ranks.size()), group.member_of(rank),
                                         sends, group.label}
                            .to_frame(id));
    }
    return bytes;
  }

  std::string kind;
  Rank culprit;
  Manifest manifest;
  std::vector<std::vector<std::string>> periods;  ///< by rank; empty from a dead one
};

class Load {
 public:
  Load(real::Address address, Duration length, double share) : address_(std::move(address)) {
    for (const auto& [ranks, jobs] : {std::pair(32, 128), {128, 48}, {256, 24}}) {
      const int count = static_cast<int>(std::lround(jobs * share));
      for (const char* kind : {"", "", "stall", "mismatch", "crash", "link_drop", "throttle"}) {
        if (count > 0) tapes_[ranks].emplace_back(ranks, kind, between(0, ranks - 1));
      }
      sizes_.insert(sizes_.end(), count, ranks);
    }
    end_ = machine_time() + length;
  }

  void run() {
    for (const int ranks : sizes_) start_later(ranks, 20s);
    loop_->run_until([&] { return machine_time() > end_ && running_ == 0; });
  }

 private:
  struct Job {
    std::string name;
    const Tape* tape = nullptr;
    int length = 0;
    Duration started_at = machine_time();
    std::vector<std::shared_ptr<real::Socket>> sockets;
  };

  int between(int least, int most) { return std::uniform_int_distribution(least, most)(dice_); }

  void start_later(int ranks, Duration latest) {
    ++running_;
    loop_->at(machine_time() + scaled(latest, between(0, 1000) / 1000.0), [this, ranks] {
      const std::vector<Tape>& tapes = tapes_.at(ranks);
      const auto job = std::make_shared<Job>(Job{fmt::format("job{}", ++started_),
                                                 &tapes[between(0, static_cast<int>(tapes.size()) - 1)],
                                                 between(kShortestJob, kLongestJob)});
      for (Rank rank = 0; rank < ranks; ++rank) {
        job->sockets.push_back(loop_->connect(address_));
        if (!job->sockets.back()) throw BackendError("the watch cannot be reached");
        send(job->sockets.back(), job->tape->introduction(rank, job->name, dice_()));
      }
      play(job, 0);
    });
  }

  static void send(const std::shared_ptr<real::Socket>& socket, std::string bytes, bool is_last = false) {
    const auto kept = std::make_shared<std::string>(std::move(bytes));
    socket->write(std::as_bytes(std::span(*kept)), [kept, socket, is_last](std::size_t) {
      if (is_last) socket->close();
    });
  }

  void play(const std::shared_ptr<Job>& job, int period) {
    const Tape& tape = *job->tape;
    const bool is_over = period == job->length;
    for (Rank rank = 0; rank < std::ssize(job->sockets); ++rank) {
      const std::string& report = tape.periods[std::min(period, kLongestJob - 1)][rank];
      if (report.empty()) job->sockets[rank]->close();
      if (report.empty()) continue;
      const Phase ending = tape.kind.empty() ? Phase::kFinished : Phase::kCancelled;
      send(job->sockets[rank],
           is_over ? to_bytes({Frame::Kind::kGoodbye, {static_cast<std::uint64_t>(ending)}}) : report, is_over);
    }
    if (!is_over)
      return loop_->at(job->started_at + (period + 1) * 1s, [this, job, period] { play(job, period + 1); });
    std::fputs(
        dump({{"job", job->name}, {"size", job->sockets.size()}, {"kind", tape.kind}, {"rank", tape.culprit}},
             kOneLine)
            .c_str(),
        stdout);
    --running_;
    if (machine_time() < end_) start_later(static_cast<int>(job->sockets.size()), 1s);
  }

  real::Address address_;
  std::mt19937_64 dice_{std::random_device{}()};
  std::map<int, std::vector<Tape>> tapes_;
  std::vector<int> sizes_;
  std::unique_ptr<real::Loop> loop_ = real::Loop::make();
  Duration end_{};
  int started_ = 0;
  int running_ = 0;
};

}  // namespace
}  // namespace faultline

int main(int argc, char** argv) try {
  if (argc < 3) throw faultline::InputError("usage: cluster_load ADDRESS SECONDS [SHARE OF 200 JOBS]");
  faultline::real::allow_many_connections();
  faultline::Load(faultline::real::parse_address(argv[1]), faultline::from_seconds(std::stod(argv[2])),
                  argc > 3 ? std::stod(argv[3]) : 1)
      .run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
