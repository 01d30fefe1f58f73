// `watch` and `history`.
#include <deque>
#include <utility>

#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "faultline/config/load.hpp"
#include "faultline/core/files.hpp"
#include "faultline/real/torch/rank_output.hpp"
#include "faultline/report/cluster.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/terminal.hpp"
#include "faultline/support/hook.hpp"
#include "own_files.hpp"
#include "run_folder.hpp"

namespace faultline::cli {
namespace {

constexpr Duration kTimeOnPage = 30 * 24h;
constexpr int kHostsOnPage = 10;

// Of jobs that have had no diagnosis and no recording.
constexpr std::size_t kMostQuietReports = 1000;

class WatchedOut final : public WatchOutput {
 public:
  explicit WatchedOut(const Arguments& arguments) : arguments_(arguments) {
    if (arguments.hook) hook_.emplace(*arguments.hook, warn);
    if (arguments.out)
      folders_[1] = RunFolder::open(*arguments.out, {.records = arguments.record, .needs_room = false});
    try {
      history_.emplace(folders_[1] ? *arguments.out : "", History::Access::kWrite);
    } catch (const NoRoom& error) {
      warn(fmt::format("{}; the watch goes on, and its history ends with it", error.what()));
      history_.emplace("", History::Access::kWrite);
    }
  }

  void on_event(const DiagnosisEvent& event) override {
    const Json json = json_of_event(event);
    // First, so that whoever hears of it finds it there.
    use_history([&] { history_->note(event, json); });
    if (hook_) hook_->run(dump(json, kOneLine));
    write_or_warn([&](Writes&) { print(arguments_.json ? dump(json, kOneLine) : to_text(event)); });
  }

  void on_notice(const std::string& notice) override { note(notice); }
  void each_second() override {
    use_history([&] {
      history_->flush();
      has_warned_ = false;
    });
  }

  std::string remark_on(const Diagnosis& diagnosis, const real::JobName& job) override {
    std::string remark;
    use_history([&] { remark = history_->remark_on(diagnosis, job); });
    return remark;
  }

  std::optional<std::string> on_job(int number) override {
    if (arguments_.out && number > 1)
      write_or_warn([&](Writes&) {
        folders_[number] = RunFolder::open(
            path_of(number), {.records = arguments_.record, .needs_room = false, .is_within_out = true});
      });
    return folder_of(number) != nullptr && arguments_.record ? std::optional(path_of(number) / "telemetry")
                                                             : std::nullopt;
  }

  void on_result(int number, const std::function<RunResult()>& make, bool is_final) override {
    RunFolder* folder = folder_of(number);
    if (folder == nullptr) return;
    const RunResult result = make();
    write_or_warn(
        [&](Writes& writes) { is_final ? folder->store(result, writes) : folder->store_so_far(result, writes); });
    if (!is_final) return;
    folders_.erase(number);
    if (number > 1 && !arguments_.record && result.detectors.front().diagnoses.empty())
      quiet_reports_.push_back(number);
    for (; quiet_reports_.size() > kMostQuietReports; quiet_reports_.pop_front())
      remove_results(path_of(quiet_reports_.front()));
  }

  std::string metrics_of(const ClusterView& cluster) override { return to_metrics(cluster); }
  std::string page_of(const RunResult& job) override { return to_html(job); }

  std::string page_of(const ClusterView& cluster) override {
    std::vector<HostRecord> hosts;
    use_history(
        [&] { hosts = history_->hosts({.since = std::chrono::system_clock::now() - kTimeOnPage}, kHostsOnPage); });
    return to_html(cluster, hosts, kTimeOnPage);
  }

 private:
  std::filesystem::path path_of(int number) const {
    const std::filesystem::path out = arguments_.out.value();
    return number == 1 ? out : out / fmt::format("job-{}", number);
  }

  RunFolder* folder_of(int number) const {
    return folders_.contains(number) ? folders_.at(number).get() : nullptr;
  }

  /// Never a file that somebody has put beside them.
  static void remove_results(const std::filesystem::path& folder) {
    std::error_code ignored;
    for (const std::filesystem::path& name : results_of_run(folder))
      std::filesystem::remove(folder / name, ignored);
    std::filesystem::remove(folder / real::kMarksFolder, ignored);
    std::filesystem::remove(folder, ignored);
  }

  void use_history(const std::function<void()>& use) try { use(); } catch (const InputError& error) {
    if (!std::exchange(has_warned_, true))
      warn(fmt::format("{}; the watch goes on, and keeps trying", error.what()));
  }

  const Arguments& arguments_;
  std::optional<Hook> hook_;
  std::map<int, std::unique_ptr<RunFolder>> folders_;
  std::deque<int> quiet_reports_;
  std::optional<History> history_;
  bool has_warned_ = false;
};

}  // namespace

ExitStatus watch_command(const Arguments& arguments) {
  require_out_to_record(arguments);
  const real::Address address = real::parse_address(arguments.listen.value_or(std::to_string(real::kWatchPort)));
  const real::Address next_port{.port = address.port == 0 ? 0 : address.port + 1};
  const WatchOptions options{.address = address,
                             .metrics = arguments.metrics ? real::parse_address(*arguments.metrics) : next_port,
                             .token = real::environment("FAULTLINE_TOKEN").value_or(""),
                             .detector = choose_detector(arguments.detector, arguments.overrides)};
  WatchedOut output(arguments);
  watch(options, output);
  return kDone;
}

ExitStatus history_command(const Arguments& arguments) {
  HistoryFilter filter{arguments.host, arguments.job};
  if (arguments.since) filter.since = std::chrono::system_clock::now() - parse_duration(*arguments.since);
  const std::filesystem::path path = arguments.path.empty() ? "." : arguments.path;
  const History history(path.filename() == History::kFile ? std::filesystem::absolute(path).parent_path() : path,
                        History::Access::kRead);
  prepare_output(arguments.csv, "--csv", kFailureLogHeader);
  const HistoryExcerpt excerpt{history.incidents(filter), history.hosts(filter)};
  Writes writes;
  writes.attempt([&] { print(arguments.json ? to_json(excerpt) : to_text(excerpt)); });
  if (arguments.csv) writes.attempt([&] { replace_file(*arguments.csv, to_csv(excerpt)); });
  writes.require_all();
  return kDone;
}

}  // namespace faultline::cli
