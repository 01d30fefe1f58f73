#pragma once

#include <memory>

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/telemetry/manifest.hpp"

namespace faultline::real {

/// What `watch` tells Prometheus.
class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  /// In Prometheus's text format. Any thread may ask.
  std::string text() const;

  void count_report();
  void count_refusal();
  void set_connections(int open);

  /// Shows the diagnoses that are open, and counts those from `first_new` on.
  void show(const Manifest& manifest, const std::vector<Diagnosis>& diagnoses, std::size_t first_new);

 private:
  struct Exposed;
  std::unique_ptr<Exposed> exposed_;
};

}  // namespace faultline::real
