faultline_library(watch history.cpp watch.cpp)
target_link_libraries(faultline_watch PUBLIC faultline::run PRIVATE SQLiteCpp)
