#include <fmt/ranges.h>

#include "faultline/report/cluster.hpp"
#include "faultline/report/html/page.hpp"
#include "faultline/report/wording.hpp"

namespace faultline {
namespace html {
namespace {

using ClusterJob = ClusterView::Job;
using JobState = real::JobFeed::State;

constexpr std::size_t kMostJobsShown = 1000;

Markup link_to(const ClusterJob& job) {
  return job.number > 0 ? fill(R"(<a href="job-{}">{}</a>)", job.number, job.name) : text(job.name);
}

std::string to_the_second(std::string time) {
  return time.replace(time.find('T'), 1, " ").substr(0, time.find('.'));
}

Markup table_of_jobs(std::vector<ClusterJob> jobs) {
  std::ranges::sort(jobs, std::greater{}, [](const ClusterJob& job) {
    return std::tuple(job.state != JobState::kEnded, !job.open.empty(), job.started_at);
  });
  std::vector<Row> rows;
  for (const ClusterJob& job : jobs) {
    Markup state = badge(job.state == JobState::kWatching
                             ? Severity::kGood
                             : (job.state == JobState::kEnded ? Severity::kPlain : Severity::kDoubtful),
                         name_of(job.state));
    Markup open;
    for (const Diagnosis* each : job.open)
      open += fill("{} ", badge(each->action == Action::kWait ? Severity::kDoubtful : Severity::kBad,
                                name_of(each->fault_class)));
    rows.push_back(
        {link_to(job), state, open,
         job.ranks_heard < job.ranks ? fill("{} of {}", job.ranks_heard, job.ranks) : fill("{}", job.ranks),
         fill("{}", job.steps), text(to_the_second(iso_time(job.started_at)))});
  }
  return table({"Job", "State", "Open", "Ranks", "Steps", "First heard, UTC"}, rows, kMostJobsShown);
}

}  // namespace
}  // namespace html

std::string to_html(const ClusterView& cluster, const std::vector<HostRecord>& hosts, Duration time) {
  int running = 0;
  int ranks = 0;
  std::vector<html::Row> open;
  std::string first;
  for (const ClusterView::Job& job : cluster.jobs) {
    if (job.state == html::JobState::kEnded) continue;
    ++running;
    ranks += job.ranks_heard;
  }
  for (const bool have_ended : {false, true}) {
    for (const ClusterView::Job& job : cluster.jobs) {
      if ((job.state == html::JobState::kEnded) != have_ended) continue;
      for (const Diagnosis* each : job.open) {
        if (first.empty()) first = fmt::format("{}, in {}", headline(*each, false), job.name);
        open.push_back(
            {html::fill(have_ended ? "{}, ended" : "{}", html::link_to(job)),
             html::fill("<details><summary>{}</summary>{}</details>", headline(*each, false), each->evidence),
             html::text(name_of(each->action))});
      }
    }
  }
  html::Page page{.title = "watch",
                  .subtitle = fmt::format("{} job{} with {} ranks, and {} lately ended", running,
                                          running == 1 ? "" : "s", ranks, std::ssize(cluster.jobs) - running),
                  .has_charts = false};
  page.severity = open.empty() ? (running == 0 ? Severity::kPlain : Severity::kGood) : Severity::kBad;
  page.verdict = open.size() == 1 ? first : fmt::format("{} open diagnoses", open.size());
  if (open.empty()) page.verdict = running == 0 ? "Waiting for a job" : "No open diagnosis";
  std::vector<html::Row> named;
  named.reserve(hosts.size());
  for (const HostRecord& each : hosts)
    named.push_back({html::text(each.host), html::fill("{}", each.jobs), html::fill("{}", each.incidents),
                     html::fill("{}", each.of_hardware), html::text(html::to_the_second(each.last))});
  page.body += html::section(fmt::format("Hosts most often named in {:.0f} days", ratio(time, 24h)),
                             html::table({"Host", "Jobs", "Incidents", "Of hardware", "Last named, UTC"}, named));
  page.body +=
      html::section("Open diagnoses", html::table({"Job", "Diagnosis", "Action"}, open, html::kMostJobsShown));
  page.body += html::section("Jobs", html::table_of_jobs(cluster.jobs));
  return html::render(page);
}

}  // namespace faultline
