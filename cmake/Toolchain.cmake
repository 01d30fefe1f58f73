set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The libraries also go into the GPU module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Most of a source's time goes to headers, in the compiler and in clang-tidy, so sources are compiled in batches.
# File-local names must therefore differ within a target.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile sources in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)

function(add_cxx_options)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${ARGN}>")
endfunction()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # It then preprocesses nothing twice, and also keeps what uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

# Designated initializers leave fields at their defaults on purpose.
add_cxx_options(-Wall -Wextra -Wpedantic -Wshadow -Wfloat-conversion -Wnon-virtual-dtor
                    -Wno-missing-field-initializers)
# Fused multiply-add would make a seed's result depend on the processor.
add_cxx_options(-ffp-contract=off -fopenmp-simd -fno-math-errno)
add_cxx_options(-fno-semantic-interposition)
# Some libraries ask for it, and a precompiled header serves only where it is the same.
add_cxx_options(-pthread)
if(FAULTLINE_WERROR)
  add_cxx_options(-Werror -Wno-error=invalid-pch)
endif()
if(FAULTLINE_SANITIZE)
  add_cxx_options(-fsanitize=${FAULTLINE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${FAULTLINE_SANITIZE})
endif()
