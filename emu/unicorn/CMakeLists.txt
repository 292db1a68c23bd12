emucov_component(unicorn USES support targets core codegen LIBRARIES imported::unicorn)

# Only libunicorn.so calls into these files, so the linker must be told to take them from the archive.
foreach(symbol float32_add_arm helper_vfp_sltos_arm)
  target_link_options(emucov-unicorn INTERFACE LINKER:--undefined=${symbol})
endforeach()

# Unicorn looks up tens of thousands of its own symbols as it is loaded, in each library that is listed before it.
if(NOT EMUCOV_SANITIZE)
  target_link_options(emucov-unicorn INTERFACE
    LINKER:--push-state,--no-as-needed,$<TARGET_FILE:imported::unicorn>,--pop-state)
endif()
