#include "faultline/real/watch/metrics.hpp"

#include <set>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace faultline::real {

struct Metrics::Exposed {
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Counter& reports = prometheus::BuildCounter()
                                     .Name("faultline_reports_total")
                                     .Help("Reports analysed")
                                     .Register(*registry)
                                     .Add({});
  prometheus::Counter& refusals = prometheus::BuildCounter()
                                      .Name("faultline_refused_connections_total")
                                      .Help("Connections ended for a bad frame or token")
                                      .Register(*registry)
                                      .Add({});
  prometheus::Family<prometheus::Counter>& diagnoses = prometheus::BuildCounter()
                                                           .Name("faultline_diagnoses_total")
                                                           .Help("Diagnoses raised, by their first class")
                                                           .Register(*registry);
  prometheus::Gauge& connections =
      prometheus::BuildGauge().Name("faultline_connections").Help("Probes connected").Register(*registry).Add({});
  prometheus::Gauge& ranks =
      prometheus::BuildGauge().Name("faultline_ranks").Help("Ranks of the job").Register(*registry).Add({});
  prometheus::Family<prometheus::Gauge>& faulty = prometheus::BuildGauge()
                                                      .Name("faultline_faulty_rank")
                                                      .Help("1 for each rank of an open diagnosis")
                                                      .Register(*registry);
  std::set<prometheus::Gauge*> shown;
};

Metrics::Metrics() : exposed_(std::make_unique<Exposed>()) {}
Metrics::~Metrics() = default;

std::string Metrics::text() const { return prometheus::TextSerializer().Serialize(exposed_->registry->Collect()); }
void Metrics::count_report() { exposed_->reports.Increment(); }
void Metrics::count_refusal() { exposed_->refusals.Increment(); }
void Metrics::set_connections(int open) { exposed_->connections.Set(open); }

void Metrics::show(const Manifest& manifest, const std::vector<Diagnosis>& diagnoses, std::size_t first_new) {
  exposed_->ranks.Set(manifest.rank_count());
  std::set<prometheus::Gauge*> shown;
  for (std::size_t i = 0; i < diagnoses.size(); ++i) {
    const std::string fault_class(name_of(diagnoses[i].fault_class));
    if (i >= first_new) exposed_->diagnoses.Add({{"class", fault_class}}).Increment();
    if (diagnoses[i].cleared_at) continue;
    for (const Rank rank : diagnoses[i].ranks) {
      const RankInfo& place = manifest.ranks[rank];
      prometheus::Gauge& gauge = exposed_->faulty.Add({{"class", fault_class},
                                                       {"component", std::string(name_of(diagnoses[i].component))},
                                                       {"rank", std::to_string(rank)},
                                                       {"host", manifest.hosts[place.host]},
                                                       {"gpu", std::to_string(place.gpu)}});
      gauge.Set(1);
      shown.insert(&gauge);
    }
  }
  for (prometheus::Gauge* gauge : exposed_->shown) {
    if (!shown.contains(gauge)) exposed_->faulty.Remove(gauge);
  }
  exposed_->shown = std::move(shown);
}

}  // namespace faultline::real
