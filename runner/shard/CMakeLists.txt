faultline_library(shard shard.cpp)
target_link_libraries(faultline_shard PRIVATE faultline::real)
