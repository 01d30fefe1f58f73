faultline_library(merge merge.cpp)
target_link_libraries(faultline_merge PUBLIC faultline::plan faultline::suite)
