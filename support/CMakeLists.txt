faultline_library(support
  child_process.cpp
  intervals.cpp
  parallel.cpp
  piped_program.cpp
  process_tree.cpp
  shell.cpp)
target_link_libraries(faultline_support PUBLIC faultline::core nlohmann_json::nlohmann_json PRIVATE Boost::headers)
target_compile_definitions(faultline_support PUBLIC FAULTLINE_VERSION="${PROJECT_VERSION}")
