find_package(benchmark REQUIRED)
find_library(GLOO_LIBRARY gloo)
include(CheckIncludeFileCXX)
check_include_file_cxx(gloo/config.h HAS_GLOO_HEADERS)

add_executable(faultline_bench locate.cpp probe.cpp simulator.cpp telemetry.cpp)
target_include_directories(faultline_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(faultline_bench PRIVATE PLUGIN="$<TARGET_FILE:nccl-profiler-faultline>"
                                                   SCALE_JOB="${CMAKE_CURRENT_SOURCE_DIR}/scale.yaml")
add_dependencies(faultline_bench nccl-profiler-faultline)
target_link_libraries(faultline_bench PRIVATE faultline::run benchmark::benchmark_main)
if(GLOO_LIBRARY AND HAS_GLOO_HEADERS)
  target_sources(faultline_bench PRIVATE all_reduce.cpp)
  target_link_libraries(faultline_bench PRIVATE ${GLOO_LIBRARY})
endif()

add_executable(estimates estimates.cpp)
target_link_libraries(estimates PRIVATE faultline::report)

add_executable(cluster_load cluster_load.cpp)
target_link_libraries(cluster_load PRIVATE faultline::run)
