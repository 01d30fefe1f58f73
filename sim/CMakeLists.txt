faultline_library(sim
  calibration/fit.cpp
  calibration/least_squares.cpp
  calibration/log_lines.cpp
  calibration/nccl_log.cpp
  collective.cpp
  flow_simulation.cpp
  logs/failure_logs.cpp
  logs/host_log.cpp
  simulate.cpp
  step/flows.cpp
  step/injector.cpp
  step/operation.cpp
  step/ranks.cpp
  step/rendezvous.cpp
  step/step_simulation.cpp
  step/streams.cpp)
target_link_libraries(faultline_sim PUBLIC faultline::engine PRIVATE Eigen3::Eigen PkgConfig::SimGrid)
# SimGrid's and Eigen's headers stay in the one file that needs each.
set_source_files_properties(step/flows.cpp calibration/least_squares.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
