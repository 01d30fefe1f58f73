faultline_library(faults fault.cpp kinds.cpp mismatch.cpp timeline.cpp truth.cpp)
target_link_libraries(faultline_faults PUBLIC faultline::core)
