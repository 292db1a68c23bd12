emucov_component(unicorn USES support targets core codegen LIBRARIES imported::unicorn)

# Only libunicorn.so calls the replacements, and it defines the same names, so the linker must be told to take them all.
target_link_options(emucov-unicorn INTERFACE LINKER:--push-state,--whole-archive,$<TARGET_FILE:emucov-unicorn>,--pop-state)

# Unicorn looks up tens of thousands of its own symbols as it is loaded, in each library that is listed before it.
if(NOT EMUCOV_SANITIZE)
  target_link_options(emucov-unicorn INTERFACE
    LINKER:--push-state,--no-as-needed,$<TARGET_FILE:imported::unicorn>,--pop-state)
endif()
