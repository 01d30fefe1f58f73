faultline_library(sim
  flow_operation.cpp
  flows.cpp
  injector.cpp
  plan.cpp
  priced_plan.cpp
  profile.cpp
  rendezvous.cpp
  simulate.cpp
  standstill.cpp
  step_operation.cpp
  streams.cpp
  timers.cpp
  traffic.cpp
  workers.cpp)
target_link_libraries(faultline_sim PUBLIC faultline::core faultline::faults PRIVATE PkgConfig::SimGrid)
