faultline_library(drill advice.cpp cases.cpp drill.cpp)
target_link_libraries(faultline_drill PUBLIC faultline::run)
