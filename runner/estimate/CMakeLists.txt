faultline_library(estimate
  calibrate.cpp
  calibrate_software.cpp
  cluster_health.cpp
  collective.cpp
  estimate.cpp
  job_summary.cpp
  step_range.cpp
  throughput.cpp)
target_link_libraries(faultline_estimate PUBLIC faultline::config faultline::sim)
