faultline_library(detectors
  analyzer/analyzer.cpp
  analyzer/corruption.cpp
  analyzer/edge_costs.cpp
  analyzer/efforts.cpp
  analyzer/endings.cpp
  analyzer/excess_tests.cpp
  analyzer/finding_merger.cpp
  analyzer/flapping_ports.cpp
  analyzer/hangs.cpp
  analyzer/laps.cpp
  analyzer/ledger.cpp
  analyzer/link_blame.cpp
  analyzer/mismatches.cpp
  analyzer/pace.cpp
  analyzer/slow_links.cpp
  analyzer/slowness.cpp
  analyzer/stopped_ops.cpp
  analyzer/stragglers.cpp
  analyzer/windows.cpp
  casebook.cpp
  explain/explain.cpp
  explain/job_state.cpp
  explain/signs.cpp
  flight/dump.cpp
  flight/folder.cpp
  flight/habit.cpp
  flight/job_state.cpp
  flight/json.cpp
  flight/mismatches.cpp
  flight/pickle.cpp
  flight/plain_data.cpp
  flight/rank_positions.cpp
  flight/record.cpp
  flight/states.cpp
  flight/stragglers.cpp
  kinds.cpp
  program.cpp
  suspect_log.cpp
  view/job_view.cpp
  view/symptoms.cpp
  view/wait_chain.cpp
  view/wait_graph.cpp
  view/waits.cpp)
faultline_kinds(detectors baselines)
# Never faultline::faults: a detector must not be able to see what was injected.
target_link_libraries(faultline_detectors PUBLIC faultline::core)
target_include_directories(faultline_detectors SYSTEM PRIVATE ${RAPIDJSON_INCLUDE})
