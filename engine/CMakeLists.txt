faultline_library(engine
  calls.cpp
  cohorts.cpp
  conditions.cpp
  engine.cpp
  flight_dumps.cpp
  lanes.cpp
  link_sharing.cpp
  network_noise.cpp
  op_timer.cpp
  plan.cpp
  probes.cpp
  profile.cpp
  series.cpp
  stall_frontier.cpp)
target_link_libraries(faultline_engine PUBLIC faultline::core faultline::faults)
