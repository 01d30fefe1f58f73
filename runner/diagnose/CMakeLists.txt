faultline_library(diagnose diagnose.cpp evidence_files.cpp)
target_link_libraries(faultline_diagnose PUBLIC faultline::analysis PRIVATE faultline::logs)
