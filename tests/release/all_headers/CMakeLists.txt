cmake_minimum_required(VERSION 3.20)
project(all_headers LANGUAGES CXX)

find_package(faultline 0.1 REQUIRED)
add_executable(all_headers all_headers.cpp)
target_link_libraries(all_headers PRIVATE faultline::detectors)
