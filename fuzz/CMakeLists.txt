# Every build compiles the harnesses, so that they keep up with the code. Only Clang can link them with libFuzzer.
add_library(fuzz-harnesses OBJECT calls.cpp entry.cpp files.cpp source.cpp)
target_include_directories(fuzz-harnesses PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz-harnesses PUBLIC emucov-linux emucov-baremetal emucov-report)
target_precompile_headers(fuzz-harnesses REUSE_FROM emucov-support)

if(EMUCOV_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz-harnesses)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
