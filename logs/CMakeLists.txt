faultline_library(logs
  failures.cpp
  formats.cpp
  incident.cpp
  job_log.cpp
  job_state.cpp
  line_header.cpp
  line_reader.cpp
  network_failures.cpp
  processes.cpp
  ras_findings.cpp
  ras_reader.cpp
  silence.cpp
  waits.cpp
  xids.cpp)
pkg_check_modules(Re2 REQUIRED IMPORTED_TARGET re2)
# Never faultline::faults, as for the detectors.
target_link_libraries(faultline_logs PUBLIC faultline::detectors PRIVATE PkgConfig::Re2 ZLIB::ZLIB)
