emucov_component(emu USES support loader targets profile LIBRARIES imported::unicorn nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

# Only libunicorn.so calls into these files, so the linker must be told to take them from the archive.
foreach(symbol float32_add_arm helper_vfp_sltos_arm helper_fprem_x86_64)
  target_link_options(emucov-emu INTERFACE LINKER:--undefined=${symbol})
endforeach()

# UBSan's check of virtual calls opens a pipe, and takes the object for a bad one if the guest has left no descriptors.
if(EMUCOV_SANITIZE)
  target_compile_options(emucov-emu PRIVATE -fno-sanitize=vptr)
endif()
