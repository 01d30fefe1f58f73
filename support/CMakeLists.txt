faultline_library(support
  child_process.cpp
  hook.cpp
  intervals.cpp
  parallel.cpp
  piped_program.cpp
  process_tree.cpp
  secrets.cpp
  shell.cpp)
target_link_libraries(faultline_support PUBLIC faultline::core nlohmann_json::nlohmann_json PRIVATE Boost::headers PkgConfig::Re2)
# By itself, so that the log copier takes nothing else from this library.
set_source_files_properties(secrets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(faultline_support PUBLIC FAULTLINE_VERSION="${PROJECT_VERSION}")
