faultline_library(config
  campaign.cpp
  cluster_keys.cpp
  dates.cpp
  detector_keys.cpp
  document.cpp
  drill_result.cpp
  failure_columns.cpp
  failure_trace.cpp
  fault_keys.cpp
  field.cpp
  hugging_face.cpp
  key_tables.cpp
  keys.cpp
  load.cpp
  model_families.cpp
  model_keys.cpp
  recovery_keys.cpp
  rewrite.cpp
  scenario_keys.cpp
  schema.cpp
  step_keys.cpp
  study_keys.cpp
  sweep.cpp
  table_file.cpp
  value_types.cpp
  workload_keys.cpp
  write.cpp)
target_link_libraries(faultline_config PUBLIC faultline::faults faultline::recovery faultline::support PRIVATE yaml-cpp)
# Nothing here is hot, and tables of closures are slow to optimise.
target_compile_options(faultline_config PRIVATE $<$<CONFIG:Release>:-O1>)
