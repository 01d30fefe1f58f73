find_package(Threads REQUIRED)

faultline_library(real
  coordinator.cpp
  execute.cpp
  gpu/channel_program.cpp
  gpu/module.cpp
  host/host_engine.cpp
  host/wires.cpp
  launcher.cpp
  torch/environment.cpp
  torch/fault_driver.cpp
  torch/journal.cpp
  torch/rank_output.cpp
  training/model.cpp
  training/reference_model.cpp
  training/trainer.cpp
  training/windows.cpp
  watch/assembler.cpp
  watch/job_feed.cpp
  watch/lost_probes.cpp
  watch/server.cpp
  watch/web_server.cpp
  wire/address.cpp
  wire/channel.cpp
  wire/frame.cpp
  wire/intervention.cpp
  wire/loop.cpp
  wire/probe_frames.cpp
  worker/call_queues.cpp
  worker/engine.cpp
  worker/pacer.cpp
  worker/payload.cpp
  worker/uplink.cpp
  worker/worker.cpp
  worker_pool.cpp)
target_link_libraries(faultline_real
  PUBLIC faultline::faults faultline::support faultline::workloads Threads::Threads ${CMAKE_DL_LIBS} rt
  PRIVATE Boost::headers)
set_source_files_properties(watch/web_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The plugin is a guest in other people's jobs: it takes only what it needs of core, and no library but the runtime.
# A function, because the tests build it again under ThreadSanitizer.
function(faultline_plugin name)
  set(real ${PROJECT_SOURCE_DIR}/real)
  set(core ${PROJECT_SOURCE_DIR}/core)
  add_library(${name} MODULE
    ${real}/plugin/devices.cpp ${real}/plugin/numbers.cpp ${real}/plugin/stream_waits.cpp
    ${real}/plugin/identity.cpp ${real}/plugin/marks.cpp ${real}/plugin/process.cpp ${real}/plugin/profiler.cpp
    ${real}/plugin/program_calls.cpp ${real}/plugin/reporter.cpp ${real}/plugin/sockets.cpp
    ${real}/plugin/summarizer.cpp ${real}/plugin/tracks.cpp
    ${real}/wire/address.cpp ${real}/wire/frame.cpp ${real}/wire/probe_frames.cpp
    ${core}/names.cpp ${core}/ranks.cpp ${core}/units.cpp ${core}/telemetry/inferred_manifest.cpp
    ${core}/telemetry/nccl_probe.cpp ${core}/telemetry/pattern_learner.cpp
    ${core}/telemetry/probe.cpp ${core}/telemetry/report_codec.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/include/core ${PROJECT_BINARY_DIR}/include/real)
  target_link_libraries(${name} PRIVATE fmt::fmt-header-only pthread ${CMAKE_DL_LIBS})
  # NCCL unloads a plugin with its last communicator, and the reporter's thread must not lose its code.
  target_link_options(${name} PRIVATE LINKER:--version-script=${real}/plugin/exports.map LINKER:-z,nodelete)
endfunction()

faultline_plugin(nccl-profiler-faultline)
# A job's own environment, such as conda's, may bring an older C++ runtime than ours.
target_link_options(nccl-profiler-faultline PRIVATE -static-libstdc++)
set_target_properties(nccl-profiler-faultline PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(faultline-writes MODULE torch/write_watch.cpp)
target_link_libraries(faultline-writes PRIVATE ${CMAKE_DL_LIBS})
# It is loaded into every program that a job starts, so it has no sanitizer and needs only the C library.
target_compile_options(faultline-writes PRIVATE -fno-sanitize=all -fno-exceptions)
target_link_options(faultline-writes PRIVATE -fno-sanitize=all LINKER:--as-needed)
set_target_properties(faultline-writes PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(log-copier torch/log_copier.cpp)
target_link_libraries(log-copier PRIVATE faultline::support)
target_include_directories(log-copier PRIVATE ${PROJECT_BINARY_DIR}/include/real)
target_link_options(log-copier PRIVATE LINKER:--as-needed)
set_target_properties(log-copier PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(FAULTLINE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(FAULTLINE_CUDA AND CMAKE_CUDA_COMPILER)
  # Code for Hopper, and PTX that the driver can compile for Ampere and everything after it.
  set(CMAKE_CUDA_ARCHITECTURES "80-virtual;90-real" CACHE STRING "GPU architectures to compile for")
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_library(faultline-gpu MODULE gpu/cuda_engine.cpp gpu/device.cpp gpu/kernels.cu)
  target_link_libraries(faultline-gpu PRIVATE faultline::real CUDA::cudart_static)
  target_link_options(faultline-gpu PRIVATE $<$<NOT:$<BOOL:${FAULTLINE_SANITIZE}>>:LINKER:--no-undefined> LINKER:--as-needed)
  set_target_properties(faultline-gpu PROPERTIES CUDA_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(FAULTLINE_WERROR)
    target_compile_options(faultline-gpu PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
  endif()

  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_LIBRARY_ROOT}/lib)
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    target_sources(faultline-gpu PRIVATE gpu/nccl_engine.cpp)
    target_include_directories(faultline-gpu SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
    target_link_libraries(faultline-gpu PRIVATE ${NCCL_LIBRARY})
    target_compile_definitions(faultline-gpu PRIVATE FAULTLINE_WITH_NCCL)
  else()
    message(STATUS "NCCL was not found, so there is no nccl backend")
  endif()
else()
  message(STATUS "Without CUDA, so there are no cuda and nccl backends")
endif()
