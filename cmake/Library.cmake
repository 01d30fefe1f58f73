# Makes the calling folder the library faultline::<name>, with its headers under <faultline/<name>/...>.
# Each library has an include root of its own, so a header of a folder that is not linked cannot be found.
function(faultline_library name)
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root}/faultline)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/faultline/${name} SYMBOLIC)

  add_library(faultline_${name} STATIC ${ARGN})
  add_library(faultline::${name} ALIAS faultline_${name})
  target_include_directories(faultline_${name} PUBLIC ${root})
endfunction()
