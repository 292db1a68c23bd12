# A cross-built GoogleTest suite. Nothing here knows of emucov: see aarch64.cmake.
#
#   cmake -S examples/googletest -B build/googletest --toolchain aarch64.cmake -DEMUCOV=$PWD/build/emucov
#   cmake --build build/googletest
#   ctest --test-dir build/googletest -j2
#   build/emucov report build/googletest/emucov.out

cmake_minimum_required(VERSION 3.22)
project(ring LANGUAGES CXX)

set(GOOGLETEST /usr/src/googletest/googletest CACHE PATH "GoogleTest's sources (Debian: apt install googletest)")
option(WITH_SAMPLES "Also build GoogleTest's own samples" OFF)

add_library(gtest STATIC ${GOOGLETEST}/src/gtest-all.cc ${GOOGLETEST}/src/gtest_main.cc)
target_include_directories(gtest SYSTEM PUBLIC ${GOOGLETEST}/include PRIVATE ${GOOGLETEST})

# The code under test needs debug information, and no other flag.
add_compile_options(-g)
enable_testing()
include(GoogleTest)

add_library(ring SHARED ring.cpp)
add_executable(ring_test ring_test.cpp)
target_link_libraries(ring_test PRIVATE ring gtest)
gtest_discover_tests(ring_test DISCOVERY_TIMEOUT 60)

if(WITH_SAMPLES)
  # Samples 9 and 10 have a main of their own, and a test that is meant to fail.
  file(GLOB samples ${GOOGLETEST}/samples/sample[1-8].cc ${GOOGLETEST}/samples/sample[1-8]_unittest.cc)
  add_executable(samples ${samples})
  target_link_libraries(samples PRIVATE gtest)
  gtest_discover_tests(samples DISCOVERY_TIMEOUT 60)
endif()
