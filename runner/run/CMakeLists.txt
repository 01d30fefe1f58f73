faultline_library(run
  catalogue.cpp
  damage.cpp
  fault_times.cpp
  live/live_job.cpp
  live/stack_store.cpp
  run.cpp
  score/claims.cpp
  score/expectations.cpp
  score/fate.cpp
  score/score.cpp
  score/weights.cpp)
faultline_kinds(run backends)
target_link_libraries(faultline_run PUBLIC faultline::analysis faultline::estimate faultline::real)
