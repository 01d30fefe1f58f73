#pragma once

#include <memory>

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline::real {

/// Serves /metrics for Prometheus. With a token, a scrape must give it as its basic-auth password.
class Metrics {
 public:
  /// Throws InputError.
  Metrics(const Address& address, const std::string& token);
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  Address address() const;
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
