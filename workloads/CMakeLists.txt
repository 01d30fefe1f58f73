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
  trace/causes.cpp
  trace/messages.cpp
  trace/profile.cpp
  trace/rank_steps.cpp
  trace/recorded_links.cpp
  trace/replay.cpp
  trace/trace.cpp
  trace/twin.cpp
  transformer.cpp)
target_link_libraries(faultline_workloads PUBLIC faultline::core PRIVATE faultline::engine ZLIB::ZLIB)
target_include_directories(faultline_workloads SYSTEM PRIVATE ${RAPIDJSON_INCLUDE})
