add_executable(faultline commands.cpp main.cpp)
target_link_libraries(faultline PRIVATE faultline::report CLI11::CLI11)
target_compile_definitions(faultline PRIVATE FAULTLINE_VERSION="${PROJECT_VERSION}")
set_target_properties(faultline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
