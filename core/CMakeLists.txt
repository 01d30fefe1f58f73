faultline_library(core
  cluster.cpp
  comm/all_to_all.cpp
  comm/broadcast.cpp
  comm/communicator.cpp
  comm/cost.cpp
  comm/hierarchical.cpp
  comm/nvls.cpp
  comm/pat.cpp
  comm/placement.cpp
  comm/ring.cpp
  comm/schedule_index.cpp
  comm/send.cpp
  comm/topology.cpp
  comm/tree.cpp
  comm/tuner.cpp
  files.cpp
  gpu.cpp
  installation.cpp
  job/job.cpp
  job/noise.cpp
  job/probe_profiles.cpp
  job/program.cpp
  job/step_log.cpp
  names.cpp
  network.cpp
  random.cpp
  ranks.cpp
  recovery.cpp
  telemetry/delivery.cpp
  telemetry/flight_dump.cpp
  telemetry/inferred_manifest.cpp
  telemetry/manifest_codec.cpp
  telemetry/nccl_probe.cpp
  telemetry/pattern_learner.cpp
  telemetry/probe.cpp
  telemetry/recording.cpp
  telemetry/report_codec.cpp
  units.cpp)
target_link_libraries(faultline_core PUBLIC fmt::fmt
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::Zstd)
# Before glibc 2.34, threads are a library of their own.
target_link_libraries(faultline_core PUBLIC pthread)
