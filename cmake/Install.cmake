include(CMakePackageConfigHelpers)

# core/installation.cpp finds our files from the program's own place, so these folders are fixed.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
install(TARGETS faultline RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
# Only the tarball has these: every library of the program but the C library, so that it needs no package.
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/faultline/runtime COMPONENT runtime EXCLUDE_FROM_ALL
        PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|anl|pthread|resolv|util))[.]so")
install(SCRIPT cmake/Licences.cmake COMPONENT runtime EXCLUDE_FROM_ALL)
# Unlike RUNPATH, RPATH also serves the libraries' own libraries.
set_target_properties(faultline PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/faultline/runtime")
set_target_properties(log-copier PROPERTIES INSTALL_RPATH "$ORIGIN/runtime")
foreach(program faultline log-copier)
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
endforeach()
install(TARGETS nccl-profiler-faultline faultline-writes log-copier DESTINATION lib/faultline)
install(FILES real/plugin/faultline_plugin.h DESTINATION include/faultline)
if(TARGET faultline-gpu)
  install(TARGETS faultline-gpu DESTINATION lib/faultline COMPONENT gpu)
endif()
install(DIRECTORY scenarios campaigns examples real/torch/python DESTINATION share/faultline PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs results DESTINATION share/doc/faultline)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/faultline)
if(EXISTS /usr/share/doc/libjs-chart.js/copyright)
  install(FILES /usr/share/doc/libjs-chart.js/copyright DESTINATION share/doc/faultline RENAME LICENSE.chart.js)
endif()
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  foreach(folder scenarios campaigns real/torch/python)
    cmake_path(GET folder FILENAME name)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
  endforeach()
endif()

set(schema ${PROJECT_BINARY_DIR}/scenario.schema.json)
add_custom_command(OUTPUT ${schema} COMMAND faultline schema > ${schema} DEPENDS faultline)
add_custom_target(schema ALL DEPENDS ${schema})
install(FILES ${schema} DESTINATION share/faultline OPTIONAL)

# For people who write a detector. These headers are a promise to them, so there are no more than that takes.
foreach(header
    core/comm/signature core/cluster core/diagnosis core/error core/files core/gpu core/names core/prefetch core/random
    core/ranks core/setting core/telemetry/codec core/telemetry/manifest core/telemetry/recording core/telemetry/report
    core/telemetry/sample core/units detectors/casebook detectors/detector detectors/program)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header}.hpp DESTINATION include/faultline/${folder})
endforeach()
target_compile_features(faultline_core PUBLIC cxx_std_20)
install(TARGETS faultline_core faultline_detectors EXPORT faultline DESTINATION lib/faultline INCLUDES DESTINATION include)
install(EXPORT faultline NAMESPACE faultline:: FILE faultlineTargets.cmake DESTINATION lib/cmake/faultline)
write_basic_package_version_file(faultlineConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/faultlineConfig.cmake ${PROJECT_BINARY_DIR}/faultlineConfigVersion.cmake DESTINATION lib/cmake/faultline)

# The GPU module is a package of its own, so that the program's does not depend on NCCL.
set(CPACK_GENERATOR DEB)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/Packages.cmake)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The Faultline project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU-cluster simulator and fault-injection testbed")
set(CPACK_PACKAGE_DESCRIPTION "Rehearses faults in a training job, and scores the detectors that look for them.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME faultline)
# Without the GPU module there is one component, and CPack then ignores what is set for it by name.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libzstd-dev, pkg-config, python3")
set(CPACK_DEBIAN_GPU_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_GPU_PACKAGE_SUGGESTS libnccl2)
set(CPACK_DEBIAN_GPU_PACKAGE_DEPENDS "faultline (= ${PROJECT_VERSION})")
include(CPack)
