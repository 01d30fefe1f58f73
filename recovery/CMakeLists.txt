faultline_library(recovery
  controller.cpp
  node_pool.cpp
  policy.cpp)
faultline_kinds(recovery policies)
# Never faultline::faults: a policy acts on what a detector says.
target_link_libraries(faultline_recovery PUBLIC faultline::detectors faultline::workloads)
