faultline_library(suite
  baseline.cpp
  blind_spots.cpp
  cases.cpp
  finished_cases.cpp
  outcome.cpp
  outcome_json.cpp
  suite.cpp
  summary.cpp)
target_link_libraries(faultline_suite PUBLIC faultline::run faultline::shard)
