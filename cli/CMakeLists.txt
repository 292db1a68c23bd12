emucov_component(cli USES support loader targets profile emu report PUBLIC_LIBRARIES CLI11::CLI11)
# CLI11's implementation is compiled once, in cli11.cpp, instead of in every command.
target_compile_definitions(emucov-cli PUBLIC CLI11_COMPILE)

add_executable(emucov main.cpp)
target_link_libraries(emucov PRIVATE emucov-cli)
set_target_properties(emucov PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
