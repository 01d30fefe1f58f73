#pragma once

#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// Three figures for each rank and each span of time. One is NaN where telemetry does not give it.
struct HeatMap {
  struct Cell {
    float work = 0;     ///< own time for a step, over the median of the rank's role
    float wire = 0;     ///< the same of the time on the wire for a byte, on its slower port
    float waiting = 0;  ///< the share of the time. NaN: the rank was silent
  };

  Duration span{};
  std::vector<std::vector<Cell>> columns;  ///< by time, then by rank
};

/// Makes a heat map in bounded memory: the spans double when there are too many.
class HeatGauge {
 public:
  HeatGauge(int ranks, Duration period);

  /// The probes' counters begin again. The map keeps the most ranks that the job has had.
  void start_epoch(std::size_t ranks, Duration now);
  void receive(const Report& report, Duration now);
  void tick(Duration now);

  HeatMap finish(const Manifest& manifest, Duration end);

 private:
  template <class Number>
  struct Totals {
    Number heard = 0;
    Number busy = 0;
    // As of the last mark: the end of a step, or a report if the job marks no steps.
    Number marks = 0;
    Number own = 0;
    std::array<Number, 2> wire{};
    std::array<Number, 2> bytes{};
  };
  using Edge = std::vector<Totals<float>>;          ///< by rank
  using Costs = std::array<std::vector<float>, 3>;  ///< of the work and of each port, by rank

  void close_column();
  float waiting_in(std::size_t column, std::size_t rank) const;
  void take_costs(std::size_t column, Costs& costs) const;

  Duration period_;
  Duration span_;
  Duration origin_{};
  bool has_steps_ = false;
  std::vector<Totals<double>> earlier_;  ///< of the epochs before this one
  std::vector<Totals<double>> current_;
  std::vector<Duration> in_phases_;
  std::vector<Edge> edges_;
};

}  // namespace faultline
