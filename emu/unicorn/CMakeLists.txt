emucov_component(unicorn USES support targets core codegen LIBRARIES imported::unicorn)

# Only libunicorn.so calls into these files, so the linker must be told to take them from the archive.
foreach(symbol float32_add_arm helper_vfp_sltos_arm)
  target_link_options(emucov-unicorn INTERFACE LINKER:--undefined=${symbol})
endforeach()
