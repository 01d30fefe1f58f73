faultline_library(plan layouts.cpp plan.cpp)
target_link_libraries(faultline_plan PUBLIC faultline::study)
