#pragma once

#include <fmt/core.h>

#include "faultline/config/load.hpp"
#include "faultline/runner/run/run.hpp"

namespace faultline {

inline std::string job_with(const std::string& rest) {
  return "{cluster: {nodes: 4, gpus_per_node: 4}, workload: {parallelism: {tp: 4}, checkpoint: {every: 3min, "
         "takes: 6min}, step: ["
         "{op: compute, time: 300ms}, {op: all_reduce, size: 64MiB, group: tp}, {op: all_reduce, size: 1GiB, "
         "group: dp}]}, " +
         rest + "}";
}

/// "H1 on rank 5 at 81", for each diagnosis of a fault at 20 s.
inline std::string said(const std::string& detector, const std::string& fault,
                        const std::string& profile = "full") {
  const std::string faults = fault.empty() ? "" : fmt::format("{{rank: 5, at: 20s, kind: {}}}", fault);
  const std::string yaml =
      job_with(fmt::format("detectors: [{}], faults: [{}], telemetry: {{profile: {}}}, duration: {}", detector,
                           faults, profile, fault.empty() ? "11min" : "230s"));
  const RunResult result = run_scenario(parse_scenario(yaml, "test.yaml"));
  std::string text;
  for (const Diagnosis& diagnosis : result.detectors.at(0).diagnoses)
    text += fmt::format("{} on {} by {:.0f}", name_of(diagnosis.fault_class), describe_ranks(diagnosis.ranks),
                        10 * std::ceil(to_seconds(diagnosis.at) / 10));
  return text;
}

}  // namespace faultline
