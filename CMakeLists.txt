cmake_minimum_required(VERSION 3.22)
project(emucov VERSION 0.1.0 LANGUAGES CXX)

option(EMUCOV_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(EMUCOV_SANITIZE "Build with AddressSanitizer and UBSan and, with Clang, build the fuzzers" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()

# GCC 12 reports overlaps inside std::string's operator+ that are not there.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unknown-warning-option -Wno-restrict)
if(EMUCOV_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

if(EMUCOV_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
    $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=address,undefined)
  # An index past the end of a span, a view or a vector often stays within its allocation, where ASan sees nothing.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

add_subdirectory(support)
add_subdirectory(loader)
add_subdirectory(targets)
add_subdirectory(profile)
add_subdirectory(emu)
add_subdirectory(report)
add_subdirectory(cli)
add_subdirectory(fuzz)
add_subdirectory(packaging)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
