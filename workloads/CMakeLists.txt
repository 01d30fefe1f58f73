faultline_library(workloads
  described_job.cpp
  framework.cpp
  job_builder.cpp
  layer_time.cpp
  layout.cpp
  losses.cpp
  memory.cpp
  model.cpp
  pipeline.cpp
  program_builder.cpp
  resharding.cpp
  roles.cpp
  spelled_out_step.cpp
  transformer.cpp)
target_link_libraries(faultline_workloads PUBLIC faultline::core)
