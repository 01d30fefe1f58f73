find_package(benchmark REQUIRED)

add_executable(faultline_bench benchmarks.cpp)
target_link_libraries(faultline_bench PRIVATE faultline::experiment benchmark::benchmark_main)
