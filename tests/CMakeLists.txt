find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

faultline_precompile(test_headers EXECUTABLE <gmock/gmock.h> <nlohmann/json.hpp> <rapidcheck.h>)
target_link_libraries(test_headers PRIVATE GTest::gmock rapidcheck)
target_compile_options(test_headers PRIVATE -O0)

# One program for each folder, linked against that folder's library.
function(faultline_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS;PROPERTIES")
  list(TRANSFORM arg_SOURCES PREPEND ${folder}/)
  add_executable(${folder}_tests ${arg_SOURCES})
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_tests PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main rapidcheck)
  target_compile_definitions(${folder}_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising test bodies costs more time than it saves.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_precompile_headers(${folder}_tests REUSE_FROM test_headers)
  gtest_discover_tests(${folder}_tests TEST_PREFIX ${folder}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60 PROPERTIES ${arg_PROPERTIES})
endfunction()

faultline_tests(core LINKS faultline::core
  SOURCES pattern_test.cpp probe_test.cpp recording_test.cpp schedule_test.cpp units_test.cpp)
faultline_tests(support LINKS faultline::support SOURCES secrets_test.cpp)
faultline_tests(workloads LINKS faultline::workloads SOURCES trace_test.cpp workload_test.cpp)
faultline_tests(faults LINKS faultline::faults SOURCES timeline_test.cpp)
faultline_tests(detectors LINKS faultline::detectors SOURCES analyzer_parts_test.cpp corruption_test.cpp explain_test.cpp rules_test.cpp slowness_test.cpp)
faultline_tests(sim LINKS faultline::run SOURCES calibration_test.cpp fidelity_test.cpp network_noise_test.cpp timing_test.cpp
               probes_test.cpp uneven_step_test.cpp)
faultline_tests(runner LINKS faultline::report SOURCES baselines_test.cpp comparison_test.cpp diagnosis_test.cpp estimate_test.cpp load_test.cpp failure_log_test.cpp model_config_test.cpp profile_test.cpp
          fate_test.cpp journal_test.cpp recovery_test.cpp score_test.cpp
          study_test.cpp)
faultline_tests(cli LINKS faultline::core nlohmann_json::nlohmann_json SOURCES cli_test.cpp flight_test.cpp log_causes_test.cpp logs_test.cpp plan_test.cpp study_test.cpp
                suite_test.cpp yardstick_test.cpp)
target_compile_definitions(cli_tests PRIVATE PROGRAM="$<TARGET_FILE:faultline>")
add_dependencies(cli_tests faultline)

faultline_tests(real LINKS faultline::real nlohmann_json::nlohmann_json SOURCES cluster_watch_test.cpp devices_test.cpp host_test.cpp harm_test.cpp parity_test.cpp parts_test.cpp plugin_test.cpp
                tape_test.cpp watch_test.cpp PROPERTIES COST 50) # they wait for long, so they start early
add_library(fake_driver SHARED real/fake_driver.cpp)
target_include_directories(fake_driver PRIVATE .)
target_sources(real_tests PRIVATE ../real/plugin/devices.cpp ../real/plugin/program_calls.cpp
  ../real/plugin/stream_waits.cpp ../real/plugin/summarizer.cpp ../real/plugin/tracks.cpp)
target_link_libraries(real_tests PRIVATE fake_driver)
target_compile_definitions(real_tests PRIVATE FAKE_DRIVER="$<TARGET_FILE:fake_driver>")
faultline_plugin(tsan_plugin)
add_executable(fake_rank real/fake_rank.cpp)
target_link_libraries(fake_rank PRIVATE ${CMAKE_DL_LIBS} pthread)
target_include_directories(fake_rank PRIVATE . ${PROJECT_BINARY_DIR}/include/core ${PROJECT_BINARY_DIR}/include/real)
if(NOT FAULTLINE_SANITIZE) # ThreadSanitizer goes with no other
  foreach(target tsan_plugin fake_rank)
    target_compile_options(${target} PRIVATE -fsanitize=thread -O1 -g1)
    target_link_options(${target} PRIVATE -fsanitize=thread)
  endforeach()
endif()
target_compile_definitions(real_tests PRIVATE PROGRAM="$<TARGET_FILE:faultline>" FAKE_RANK="$<TARGET_FILE:fake_rank>"
                                              TSAN_PLUGIN="$<TARGET_FILE:tsan_plugin>")
add_dependencies(real_tests faultline fake_rank tsan_plugin)

add_library(tape_recorder MODULE real/tape_recorder.cpp)
target_include_directories(tape_recorder PRIVATE . ${PROJECT_BINARY_DIR}/include/real)
target_link_directories(tape_recorder PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(tape_recorder PRIVATE fmt::fmt-header-only -Wl,--no-as-needed -lnccl-profiler-faultline)
target_link_options(tape_recorder PRIVATE LINKER:-z,nodelete)
set_target_properties(tape_recorder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH $ORIGIN)
add_dependencies(tape_recorder nccl-profiler-faultline)
add_executable(tape_player real/tape_player.cpp)
target_include_directories(tape_player PRIVATE . ${PROJECT_BINARY_DIR}/include/real)
target_link_libraries(tape_player PRIVATE fmt::fmt-header-only ${CMAKE_DL_LIBS})
target_compile_definitions(real_tests PRIVATE TAPE_PLAYER="$<TARGET_FILE:tape_player>"
                                              PLUGIN="$<TARGET_FILE:nccl-profiler-faultline>")
add_dependencies(real_tests tape_player nccl-profiler-faultline)

# scripts/fuzz links these with libFuzzer. Here they are only compiled, so that they are kept up and linted.
add_library(fuzzers OBJECT fuzz/dump.cpp fuzz/failure_log.cpp fuzz/frames.cpp fuzz/job_log.cpp fuzz/nccl_log.cpp
  fuzz/profile.cpp fuzz/telemetry.cpp)
set_target_properties(fuzzers PROPERTIES UNITY_BUILD OFF)
target_include_directories(fuzzers PRIVATE .)
target_link_libraries(fuzzers PRIVATE faultline::config faultline::detectors faultline::logs faultline::real faultline::sim)
add_library(example_detector OBJECT ../examples/cpp-detector/silent_rank.cpp release/all_headers/all_headers.cpp)
set_target_properties(example_detector PROPERTIES UNITY_BUILD OFF)
target_link_libraries(example_detector PRIVATE faultline::detectors)

# The program as a user meets it: in a browser, an editor, a terminal and the manual. Debian's Python has the modules.
set(FAULTLINE_PYTHON /usr/bin/python3 CACHE FILEPATH "Python 3.11 or later, with jsonschema and yaml")
foreach(class Attach Drill Evidence Files Hooks Live Manual Python Recorded Gpu Release Report Schema Terminal Torch Twin)
  string(TOLOWER ${class}_test module)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS product/${module}.py)
  file(STRINGS product/${module}.py methods REGEX "^    def test_")
  list(TRANSFORM methods REPLACE "    def ([a-z0-9_]+).*" "\\1")
  if(FAULTLINE_SANITIZE) # what is installed would need the sanitizers' libraries
    list(REMOVE_ITEM methods test_install test_other_pages test_tarball test_a_program_with_all_old_headers_builds_and_runs)
  endif()
  if(class STREQUAL Report AND NOT FAULTLINE_CHART_JS)
    continue()
  endif()
  foreach(method IN LISTS methods)
    add_test(NAME product.${class}.${method} COMMAND ${FAULTLINE_PYTHON} -B -m unittest ${module}.${class}.${method}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/product)
    set_tests_properties(product.${class}.${method} PROPERTIES ENVIRONMENT FAULTLINE_BUILD=${PROJECT_BINARY_DIR} COST 10
                         SKIP_REGULAR_EXPRESSION "OK [(]skipped=1[)]")
    if(class STREQUAL Manual)
      set_tests_properties(product.${class}.${method} PROPERTIES COST 90)
    elseif(class MATCHES "Drill|Live") # each starts several copies of PyTorch
      set_tests_properties(product.${class}.${method} PROPERTIES PROCESSORS 2 COST 100)
    endif()
  endforeach()
endforeach()

# Every example is a test of its own `expect`. More evidence must not spoil that.
file(GLOB_RECURSE scenarios CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/scenarios/*.yaml)
list(FILTER scenarios EXCLUDE REGEX "/studies/")
foreach(scenario IN LISTS scenarios)
  set(tests ${scenario})
  add_test(NAME ${scenario} COMMAND faultline run ${scenario} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  file(STRINGS ${PROJECT_SOURCE_DIR}/${scenario} names_probe REGEX "profile:")
  if(NOT names_probe)
    list(APPEND tests ${scenario}.full)
    add_test(NAME ${scenario}.full COMMAND faultline run ${scenario} --set telemetry.profile=full
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
  set_tests_properties(${tests} PROPERTIES PASS_REGULAR_EXPRESSION "\nPASSED: ")
  if(scenario MATCHES "/large/")
    set_tests_properties(${tests} PROPERTIES LABELS large)
  endif()
endforeach()

# A detector that reaches for the injected faults must not compile, and none may link them in another way.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/peek.cpp "#include \"faultline/faults/truth.hpp\"\n")
add_library(peeking_detector OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/peek.cpp)
target_link_libraries(peeking_detector PRIVATE faultline::detectors)
add_test(NAME layers.DetectorsCannotIncludeFaults
         COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target peeking_detector)
set_tests_properties(layers.DetectorsCannotIncludeFaults PROPERTIES RUN_SERIAL ON
                     PASS_REGULAR_EXPRESSION "faults/truth.hpp.*(No such file|not found)")
get_target_property(detector_links faultline_detectors LINK_LIBRARIES)
add_test(NAME layers.DetectorsLinkOnlyCore COMMAND test "${detector_links}" = "faultline::core")
