# UBSan's check of virtual calls opens a pipe, and takes the object for a bad one if the guest has left no descriptors.
if(EMUCOV_SANITIZE)
  add_compile_options(-fno-sanitize=vptr)
endif()

add_subdirectory(core)
add_subdirectory(codegen)
add_subdirectory(unicorn)
add_subdirectory(engine)
add_subdirectory(record)
add_subdirectory(machine)
add_subdirectory(linux)
add_subdirectory(board)
add_subdirectory(baremetal)
