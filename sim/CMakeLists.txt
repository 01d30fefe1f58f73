faultline_library(sim
  calibration/fit.cpp
  calibration/least_squares.cpp
  calibration/log_lines.cpp
  calibration/nccl_log.cpp
  collective.cpp
  flow_operation.cpp
  flows.cpp
  injector.cpp
  logs/failure_logs.cpp
  logs/host_log.cpp
  network_noise.cpp
  plan.cpp
  priced_plan.cpp
  profile.cpp
  ranks.cpp
  rendezvous.cpp
  simulate.cpp
  stall_frontier.cpp
  steady/replay.cpp
  steady/solver.cpp
  steady/steady_steps.cpp
  steady/step_table.cpp
  step_estimate.cpp
  step_operation.cpp
  streams.cpp
  timers.cpp
  traffic.cpp)
target_link_libraries(faultline_sim PUBLIC faultline::core faultline::faults PRIVATE Eigen3::Eigen PkgConfig::SimGrid)
faultline_hot_sources(flow_operation.cpp priced_plan.cpp rendezvous.cpp simulate.cpp streams.cpp timers.cpp traffic.cpp
                      ranks.cpp steady/replay.cpp steady/solver.cpp)
# SimGrid's, Eigen's and Boost's headers stay in the one file that needs each.
set_source_files_properties(flows.cpp calibration/least_squares.cpp step_estimate.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
