#include "faultline/report/trace.hpp"

#include <set>

#include <fmt/core.h>

#include "faultline/report/wording.hpp"
#include "faultline/runner/analysis/telemetry_fanout.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostEvents = 30'000;
constexpr std::size_t kMostMoments = 8;
constexpr std::size_t kMostNotes = 50;  // for each track of the verdict

/// Process 1 is the verdict, and a rank's process comes after it.
class Trace {
 public:
  static constexpr int kVerdict = 1;
  static int process_of(Rank rank) { return rank + 2; }

  /// A thread's number is unique in the whole trace, as Perfetto expects.
  int thread(int process, const std::string& process_name, const std::string& name) {
    if (processes_.insert(process).second) add("M", "process_name", process, 0, 0s, {{"name", process_name}});
    const int number = kFirstThread + static_cast<int>(threads_.size());
    const auto [known, is_new] = threads_.try_emplace({process, name}, number);
    if (is_new) add("M", "thread_name", process, number, 0s, {{"name", name}});
    return known->second;
  }

  Json& add(const char* phase, const std::string& name, int process, int thread, Duration at, Json details) {
    events_.push_back({{"ph", phase},
                       {"name", name},
                       {"pid", process},
                       {"tid", thread},
                       {"ts", microseconds(std::max(at, Duration{}))},
                       {"args", std::move(details)}});
    return events_.back();
  }

  /// Rounded alike at both ends, so that slices that touch never overlap.
  void slice(const std::string& name, int process, int thread, Duration from, Duration to, Json details) {
    from = std::max(from, Duration{});
    add("X", name, process, thread, from, std::move(details))["dur"] =
        microseconds(std::max(to, from)) - microseconds(from);
  }

  bool is_full() const { return events_.size() >= kMostEvents; }
  const Json& events() const { return events_; }

 private:
  static constexpr int kFirstThread = 2'000'000;  // above any process

  static std::int64_t microseconds(Duration time) { return time / 1us; }

  Json events_ = Json::array();
  std::set<int> processes_;
  std::map<std::pair<int, std::string>, int> threads_;
};

std::vector<Duration> moments_of(const RunResult& result) {
  std::vector<Duration> moments;
  moments.reserve(result.injected.size());
  for (const Injected& fault : result.injected) moments.push_back(fault.first_effect.value_or(fault.at));
  if (!result.detectors.empty()) {
    for (const Diagnosis& diagnosis : result.detectors.front().diagnoses) moments.push_back(diagnosis.at);
  }
  std::ranges::sort(moments);
  moments.resize(std::clamp<std::size_t>(moments.size(), 1, kMostMoments));
  return moments;
}

void add_verdict(const RunResult& result, Trace& trace) {
  std::map<std::string, std::size_t> notes;
  const auto note = [&](const std::string& track, const std::string& name, Duration at, const std::string& text) {
    if (++notes[track] > kMostNotes) return;
    trace.add("i", name, Trace::kVerdict, trace.thread(Trace::kVerdict, result.scenario, track), at,
              {{"text", text}})["s"] = "t";
  };
  for (const Injected& fault : result.injected)
    if (fault.at < kNever)
      note("injected", std::string(fault.kind), fault.first_effect.value_or(fault.at), describe(fault));
  for (const DetectorResult& detector : result.detectors) {
    for (const Diagnosis& diagnosis : detector.diagnoses)
      note("detector " + detector.name, headline(diagnosis, false), diagnosis.at, diagnosis.evidence);
  }
  for (const Recovery& recovery : result.recoveries.value_or(std::vector<Recovery>{}))
    note("recoveries", std::string(recovery.policy), recovery.at, describe(recovery));
}

/// Takes one epoch's reports into the trace.
class Excerpt final : public TelemetrySink {
 public:
  Excerpt(const RunResult& result, const Manifest& manifest, Duration origin, Trace& trace)
      : manifest_(manifest),
        ranks_(result.timeline.value().close_up),
        moments_(moments_of(result)),
        margin_(std::clamp(2 * result.steps.median.value_or(0s), 10 * manifest.period, 30 * manifest.period)),
        origin_(origin),
        trace_(trace) {}

  void receive(const Report& report, Duration now) override {
    if (!contains(ranks_, report.rank) || has_ended(report.phase)) return;
    // A rank's clock is set by its first report, so it is late by that report's way here.
    Followed& rank = followed_.try_emplace(report.rank, Followed{origin_ + now - report.clock}).first->second;
    const auto is_near = [&](Duration moment) { return std::chrono::abs(origin_ + now - moment) <= margin_; };
    if (std::ranges::any_of(moments_, is_near) && !trace_.is_full()) add_period(report, rank);
    if (report.step_milestones.size() > 0) rank.last_step = *std::prev(report.step_milestones.end());
    rank.last = report;
  }

  void tick(Duration) override {}

  void add_unfinished_ops() {
    for (const auto& [rank, followed] : followed_) {
      for (const CommunicatorReport& op : followed.last.communicators) {
        if (!op.is_open() || followed.last.clock - op.entered_at < manifest_.period) continue;
        trace_.slice(fmt::format("{}, unfinished", name_of(op.current.signature.op)), Trace::process_of(rank),
                     thread_of(rank, op), op.entered_at + followed.offset, followed.last.clock + followed.offset,
                     {{"call", to_string(op.current.signature)}});
      }
    }
  }

 private:
  struct Followed {
    Duration offset{};
    Report last;
    std::optional<Milestone> last_step;
  };

  int thread_of(Rank rank, const std::string& name) {
    const RankInfo& place = manifest_.ranks[rank];
    return trace_.thread(Trace::process_of(rank),
                         fmt::format("rank {} ({}, GPU {})", rank, manifest_.hosts[place.host], place.gpu), name);
  }

  int thread_of(Rank rank, const CommunicatorReport& op) {
    return thread_of(rank, fmt::format("{} group {}", manifest_.communicators[op.id].label, op.id));
  }

  void add_period(const Report& report, const Followed& rank) {
    const int process = Trace::process_of(report.rank);
    const int steps = thread_of(report.rank, "steps");
    std::optional<Milestone> before = rank.last_step;
    for (const Milestone& step : report.step_milestones) {
      if (before) {
        const bool is_one = step.position == before->position + 1;
        trace_.slice(is_one ? "step" : "steps", process, steps, before->at + rank.offset, step.at + rank.offset,
                     {{"last_step", step.position}, {"own_time_s", to_seconds(step.own_time - before->own_time)}});
      }
      before = step;
    }
    for (const CommunicatorReport& op : report.communicators) {
      for (const OpTiming& timing : op.timings) {
        trace_.slice(std::string(name_of(timing.signature.op)), process, thread_of(report.rank, op),
                     timing.entered_at + rank.offset, timing.exited_at + rank.offset,
                     {{"call", to_string(timing.signature)}, {"number", timing.position}});
      }
    }
    if (rank.last.communicators.empty() || report.clock <= rank.last.clock) return;
    const double share = ratio(report.own_time - rank.last.own_time, report.clock - rank.last.clock);
    trace_.add("C", "own time", process, steps, rank.last.clock + rank.offset,
               {{"percent", std::lround(100 * share)}});
  }

  const Manifest& manifest_;
  const Ranks& ranks_;
  std::vector<Duration> moments_;
  Duration margin_;
  Duration origin_;
  Trace& trace_;
  std::map<Rank, Followed> followed_;
};

}  // namespace

std::string to_trace(const RunResult& result, const std::filesystem::path& telemetry) {
  Trace trace;
  add_verdict(result, trace);
  for (const auto& [origin, folder] : recordings_in(telemetry)) {
    const Recording recording(folder);
    Excerpt excerpt(result, recording.manifest(), origin, trace);
    recording.replay(excerpt);
    excerpt.add_unfinished_ops();
  }
  return dump({{"traceEvents", trace.events()}, {"displayTimeUnit", "ms"}, {"version", kJsonVersion}}, kOneLine);
}

}  // namespace faultline
