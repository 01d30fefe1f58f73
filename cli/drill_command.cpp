#include "commands.hpp"
#include "console.hpp"
#include "faultline/config/load.hpp"
#include "faultline/core/files.hpp"
#include "faultline/report/drill.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/report/progress.hpp"
#include "out_folder.hpp"

namespace faultline::cli {
namespace {

void store_logs(const DrillResult& result, const std::filesystem::path& folder) {
  prepare_folder(folder);
  replace_file(folder / "reference.log", result.reference.output);
  for (const CaseScore& score : result.cases) {
    // A scenario's name may be any text.
    const bool is_ours = std::ranges::count(kDrillCases, score.name) > 0;
    if (score.run) replace_file(folder / (is_ours ? score.name + ".log" : "scenario.log"), score.run->output);
  }
}

}  // namespace

ExitStatus drill_command(const Arguments& arguments) {
  if (arguments.out) claim_out(*arguments.out);
  if (arguments.out) require_room(*arguments.out);
  prepare_output(arguments.junit, "--junit", "<testsuite");
  std::optional<Progress> progress;
  const DrillResult result =
      drill({.scenario_for =
                 [&](int ranks) {
                   return load_for_drill(arguments.scenario, arguments.overrides, arguments.paths, ranks);
                 },
             .only = arguments.only,
             .listen = arguments.listen ? real::parse_address(*arguments.listen) : real::Address{},
             .folder = arguments.out.value_or(""),
             .on_start =
                 [&](const std::string& name, std::uint64_t steps) {
                   progress.reset();
                   if (steps == 0) return note("running the job without a fault");
                   progress.emplace("Drilling " + printable(name), static_cast<double>(steps), "steps");
                 },
             .on_progress =
                 [&](std::uint64_t steps) {
                   if (progress) progress->show(static_cast<double>(steps));
                 },
             .on_end =
                 [&](const DrillResult& so_far) {
                   progress.reset();
                   note(so_far.cases.empty() ? summary_line(so_far)
                                             : so_far.cases.back().name + ": " + cells_of(so_far.cases.back())[1]);
                 }});
  progress.reset();
  std::ranges::for_each(result.warnings, warn);
  Writes writes;
  writes.attempt([&] { print(arguments.json ? to_json(result) : to_text(result, colorize())); });
  if (arguments.junit) writes.attempt([&] { replace_file(*arguments.junit, to_junit(result)); });
  if (arguments.out) {
    point_to_report(store_out(to_json(result), to_html(result), *arguments.out, writes));
    writes.attempt([&] { store_logs(result, std::filesystem::path(*arguments.out) / "drill-logs"); });
  }
  writes.require_all();
  return verdict_of(result).first == Severity::kGood ? kDone : kExpectationFailed;
}

}  // namespace faultline::cli
