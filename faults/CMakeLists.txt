faultline_library(faults
  failures.cpp
  fault.cpp
  kinds.cpp
  mismatch.cpp
  simulated_numerics.cpp
  timeline.cpp
  truth.cpp)
faultline_kinds(faults kinds)
target_link_libraries(faultline_faults PUBLIC faultline::core)
