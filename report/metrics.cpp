#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "faultline/report/cluster.hpp"

namespace faultline {
namespace {

/// Every class has its series from the start, or `increase` would miss the first diagnosis.
void add_classes(prometheus::Family<prometheus::Counter>& family, const std::map<FaultClass, int>& counts,
                 prometheus::Labels labels) {
  for (const std::string_view name : names_of(FaultClass{})) {
    labels["class"] = name;
    const auto count = counts.find(parse_name<FaultClass>(name, "class"));
    family.Add(labels).Increment(count != counts.end() ? count->second : 0);
  }
}

}  // namespace

std::string to_metrics(const ClusterView& cluster) {
  prometheus::Registry registry;
  const auto counter = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  };
  const auto gauge = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  counter("faultline_reports_total", "Reports received").Add({}).Increment(static_cast<double>(cluster.reports));
  counter("faultline_refused_connections_total", "Connections that were ended with a reason")
      .Add({})
      .Increment(static_cast<double>(cluster.refusals));
  gauge("faultline_connections", "Probes connected").Add({}).Set(cluster.connections);
  add_classes(counter("faultline_incidents_total", "Diagnoses of all jobs that were more than a suspicion"),
              cluster.incidents, {});
  auto& diagnoses = counter("faultline_diagnoses_total", "Diagnoses raised, by their first class");
  auto& ranks = gauge("faultline_ranks", "Ranks of the job");
  auto& running = gauge("faultline_job_running", "1 while the job is being analysed");
  auto& silent = gauge("faultline_job_silent", "1 while none of its ranks is heard, though it has not ended");
  auto& faulty = gauge("faultline_faulty_rank", "1 for each rank of an open diagnosis");
  for (const ClusterView::Job& job : cluster.jobs) {
    add_classes(diagnoses, job.raised, {{"job", job.name}});
    ranks.Add({{"job", job.name}}).Set(job.ranks);
    running.Add({{"job", job.name}}).Set(job.state == real::JobFeed::State::kWatching ? 1 : 0);
    silent.Add({{"job", job.name}}).Set(job.state == real::JobFeed::State::kSilent ? 1 : 0);
    for (const Diagnosis* diagnosis : job.open) {
      for (const Rank rank : diagnosis->ranks) {
        const RankInfo& place = job.manifest->ranks[rank];
        faulty
            .Add({{"job", job.name},
                  {"class", std::string(name_of(diagnosis->fault_class))},
                  {"component", std::string(name_of(diagnosis->component))},
                  {"action", std::string(name_of(diagnosis->action))},
                  {"rank", std::to_string(rank)},
                  {"host", job.manifest->hosts[place.host]},
                  {"gpu", std::to_string(place.gpu)}})
            .Set(1);
      }
    }
  }
  return prometheus::TextSerializer().Serialize(registry.Collect());
}

}  // namespace faultline
