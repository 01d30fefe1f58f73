# Makes the calling folder the library faultline::<name>, with its headers under <faultline/<name>/...>.
# Each library has an include root of its own, so a header of a folder that is not linked cannot be found.
function(faultline_library name)
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root}/faultline)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/faultline/${name} SYMBOLIC)

  add_library(faultline_${name} STATIC ${ARGN})
  add_library(faultline::${name} ALIAS faultline_${name})
  target_include_directories(faultline_${name} PUBLIC $<BUILD_INTERFACE:${root}>)
  set_target_properties(faultline_${name} PROPERTIES EXPORT_NAME ${name})
  if(name MATCHES "config|runner|report")
    target_precompile_headers(faultline_${name} REUSE_FROM json_headers)
  else()
    target_precompile_headers(faultline_${name} REUSE_FROM library_headers)
  endif()
endfunction()

# Adds every source in a folder of the calling library, so that a new kind needs no line here.
function(faultline_kinds name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(faultline_${name} PRIVATE ${sources})
endfunction()

# Defines `const char* const faultline::<name>` in the target as the text of the files, one after the other.
function(faultline_embed target name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} part)
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(WRITE ${source}.new "namespace faultline {\nextern const char* const ${name} = R\"embedded(${text})embedded\";\n}\n")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
