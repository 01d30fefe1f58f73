#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/plan.hpp"
#include "faultline/report/progress.hpp"
#include "faultline/report/study.hpp"
#include "faultline/report/suite.hpp"
#include "faultline/runner/merge/merge.hpp"
#include "faultline/support/parallel.hpp"
#include "out_folder.hpp"
#include "own_files.hpp"

namespace faultline::cli {
namespace {

namespace fs = std::filesystem;

std::optional<Shard> shard_of(const Arguments& arguments) {
  return arguments.shard ? std::optional(parse_shard(*arguments.shard)) : std::nullopt;
}

/// `files` are those that the command puts in --out besides its result and its report.
void prepare_outputs(const Arguments& arguments, std::vector<fs::path> files) {
  if (arguments.out) {
    if (arguments.shard) files.push_back(file_of(*shard_of(arguments), {}));
    claim_out(*arguments.out, files, arguments.shard ? FolderUse::kAsShard : FolderUse::kAlone);
    require_room(*arguments.out);
  }
  if (arguments.out && arguments.shard) prepare_folder(fs::path(*arguments.out) / "shards");
  prepare_output(arguments.write_baseline, "--write-baseline", kBaselineFormat);
  prepare_output(arguments.junit, "--junit", "<testsuite");
  prepare_output(arguments.csv, "--csv", "goodput,goodput_low");
}

fs::path unfinished_folder(const Arguments& arguments) {
  const std::optional<Shard> shard = shard_of(arguments);
  return fs::path(*arguments.out) /
         (shard ? fmt::format(".unfinished-{}-of-{}", shard->index, shard->count) : ".unfinished");
}

void store_extras(const SuiteResult& result, const fs::path& out) {
  if (result.blind_spots && result.blind_spots->smallest)
    store_file(out, "smallest.yaml", signed_scenario(result.blind_spots->smallest->scenario));
}

void store_extras(const StudyResult& result, const fs::path& out) {
  store_file(out, "result.csv", to_csv(result));
}

void store_extras(const PlanResult& result, const fs::path& out) {
  if (!result.rows.empty() && !result.shard)
    store_file(out, "best.yaml", signed_scenario(winning_scenario(result)));
}

template <class Result>
Writes publish(const Result& result, const Arguments& arguments) {
  Writes writes;
  const auto store = [&](const Result& part_or_whole) {
    const fs::path report = store_out(to_json(part_or_whole), to_html(part_or_whole), *arguments.out, writes);
    writes.attempt([&] { store_extras(part_or_whole, *arguments.out); });
    if (!part_or_whole.shard) point_to_report(report);
  };
  std::ranges::for_each(result.warnings, warn);
  writes.attempt([&] { print(arguments.json ? to_json(result) : to_text(result, colorize())); });
  if (arguments.out) store(result);
  if (!arguments.out || !result.shard) return writes;
  // In this order, the whole is written after every part, however many shards end at once.
  writes.attempt([&] { replace_file(file_of(*result.shard, *arguments.out), to_json(result)); });
  const std::vector<std::string> all = finished_shards(*result.shard, *arguments.out);
  if (all.empty()) return writes;
  store(std::get<Result>(merge_shards(all)));
  note("all shards have finished, and " + *arguments.out + " has their merged result");
  return writes;
}

ExitStatus finish(const SuiteResult& result, const Arguments& arguments) {
  if (arguments.csv) throw InputError("--csv is for studies, and these are shards of a suite");
  Writes writes = publish(result, arguments);
  if (arguments.junit) writes.attempt([&] { replace_file(*arguments.junit, to_junit(result)); });
  if (arguments.write_baseline && result.is_complete() && result.regressions.empty()) {
    writes.attempt([&] { replace_file(*arguments.write_baseline, baseline_text(result.outcomes)); });
  } else if (arguments.write_baseline) {
    warn(
        "no baseline is written from a suite that ended early or regressed; to accept regressions, leave out "
        "--baseline");
  }
  writes.require_all();
  std::error_code ignored;
  if (arguments.out && result.is_complete()) fs::remove_all(unfinished_folder(arguments), ignored);
  if (result.error) std::rethrow_exception(result.error);
  if (result.interrupted)
    note(arguments.out ? "interrupted; the same command goes on from here"
                       : "interrupted; with --out DIR, a suite can be resumed");
  return result.passed() ? kDone : kExpectationFailed;
}

ExitStatus finish(const StudyResult& result, const Arguments& arguments) {
  if (arguments.junit || arguments.write_baseline)
    throw InputError("--junit and --write-baseline are for suites, and these are shards of a study");
  Writes writes = publish(result, arguments);
  if (arguments.csv) writes.attempt([&] { replace_file(*arguments.csv, to_csv(result)); });
  writes.require_all();
  if (result.error) std::rethrow_exception(result.error);
  if (!result.interrupted) return kDone;
  complain("note", arguments.out ? "interrupted; the same command goes on from here"
                                 : "interrupted; with --out DIR, a study can be resumed");
  return kExpectationFailed;
}

ExitStatus finish(const PlanResult& result, const Arguments& arguments) {
  if (arguments.junit || arguments.write_baseline || arguments.csv)
    throw InputError(
        "--junit, --write-baseline and --csv are for suites and studies, and these are shards of a plan");
  publish(result, arguments).require_all();
  if (!arguments.out && !arguments.json) note("--out DIR writes the best layout as DIR/best.yaml");
  return result.interrupted ? kExpectationFailed : kDone;
}

}  // namespace

ExitStatus suite_command(const Arguments& arguments) {
  const std::vector<Case> cases = gather_cases(arguments.paths, overrides_of(arguments));
  // A user's job needs the machine to itself.
  const bool has_real_jobs =
      std::ranges::any_of(cases, [](const Case& each) { return each.scenario.command.has_value(); });
  if (arguments.blind_spots && (arguments.shard || has_real_jobs))
    throw InputError(
        "--blind-spots searches a whole suite of simulated jobs; leave out --shard, and cases with a command");
  SuiteOptions options{.jobs = arguments.jobs.value_or(has_real_jobs ? 1 : usable_cores()),
                       .shard = shard_of(arguments),
                       .has_controls = arguments.control};
  if (arguments.out) options.unfinished = unfinished_folder(arguments);
  options.on_resume = [](std::size_t done) {
    note(fmt::format("{} cases are kept from the suite that ended early here", done));
  };
  if (arguments.baseline) options.baseline = read_baseline(*arguments.baseline);
  prepare_outputs(arguments,
                  arguments.blind_spots ? std::vector<fs::path>{"smallest.yaml"} : std::vector<fs::path>{});
  std::optional<Progress> progress;
  options.on_progress = [&](std::size_t done, std::size_t of) {
    if (!progress)
      progress.emplace(fmt::format("{}, {} at once", has_real_jobs ? "Running" : "Simulating", options.jobs),
                       static_cast<double>(of), "runs");
    progress->show(static_cast<double>(done));
  };
  SuiteResult result = run_suite(cases, options);
  progress.reset();
  if (arguments.blind_spots && result.is_complete()) {
    note("searching for blind spots");
    result.blind_spots = find_blind_spots(cases, result.outcomes, options.jobs);
    result.interrupted = !result.blind_spots;
  }
  return finish(result, arguments);
}

ExitStatus study_command(const Arguments& arguments) {
  std::vector<std::string> left_out;
  const std::vector<Point> points = load_points(arguments.path, overrides_of(arguments), &left_out);
  StudyOptions options{.jobs = arguments.jobs.value_or(usable_cores()), .shard = shard_of(arguments)};
  prepare_outputs(arguments, {"result.csv"});
  if (arguments.out) prepare_folder(options.folder.emplace(fs::path(*arguments.out) / "points"));
  std::optional<Progress> progress;
  int round = 0;
  options.on_progress = [&](std::size_t done, std::size_t of) {
    if (done == 0)
      progress.emplace(fmt::format("Studying, round {} of at most 3", ++round), static_cast<double>(of), "tasks");
    progress->show(static_cast<double>(done));
  };
  StudyResult result = run_study(points, options);
  result.warnings.insert(result.warnings.end(), left_out.begin(), left_out.end());
  progress.reset();
  return finish(result, arguments);
}

ExitStatus plan_command(const Arguments& arguments) {
  const LayoutSpace space = layouts_for(arguments.path, overrides_of(arguments));
  PlanOptions options{.jobs = arguments.jobs.value_or(usable_cores()), .shard = shard_of(arguments)};
  prepare_outputs(arguments, {"best.yaml"});
  std::optional<Progress> progress;
  options.on_progress = [&](std::size_t done, std::size_t of) {
    if (!progress) progress.emplace("Planning", static_cast<double>(of), "layouts");
    progress->show(static_cast<double>(done));
  };
  const PlanResult result = run_plan(space, options);
  progress.reset();
  return finish(result, arguments);
}

ExitStatus merge_command(const Arguments& arguments) try {
  const Merged merged = merge_shards(arguments.paths);
  prepare_outputs(arguments, {});
  return std::visit([&](const auto& result) { return finish(result, arguments); }, merged);
} catch (const Json::exception& error) {
  throw InputError(std::string("a shard's rows are damaged: ") + error.what());
}

}  // namespace faultline::cli
