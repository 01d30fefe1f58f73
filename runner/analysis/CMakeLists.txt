faultline_library(analysis
  json_lines.cpp
  link_peers.cpp
  program_detector.cpp
  telemetry_fanout.cpp
  timeline/heat.cpp
  timeline/recorder.cpp
  timeline/step_times.cpp)
target_link_libraries(faultline_analysis PUBLIC faultline::config)
