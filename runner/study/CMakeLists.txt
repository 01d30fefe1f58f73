faultline_library(study
  assumptions.cpp
  rehearsal.cpp
  result_cache.cpp
  row.cpp
  study.cpp
  training_clock.cpp
  trial.cpp)
target_link_libraries(faultline_study PUBLIC faultline::estimate faultline::shard PRIVATE faultline::analysis)
