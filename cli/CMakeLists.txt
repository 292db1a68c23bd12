# This folder only wires the others together, and CLI11's templates are slow to optimise.
add_compile_options(-Og)
emucov_component(cli USES support loader targets profile machine debug linux baremetal report PUBLIC_LIBRARIES CLI11::CLI11
  PRECOMPILE ${EMUCOV_COMMON_HEADERS} <CLI/CLI.hpp>)
# CLI11's implementation is compiled once, in cli11.cpp, instead of in every command.
target_compile_definitions(emucov-cli PUBLIC CLI11_COMPILE)

add_executable(emucov main.cpp)
target_link_libraries(emucov PRIVATE emucov-cli)
target_precompile_headers(emucov REUSE_FROM emucov-cli)
set_target_properties(emucov PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
