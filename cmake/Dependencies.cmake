# The libraries of environment.yml, found under CMAKE_PREFIX_PATH or in the system.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(inja REQUIRED)
find_package(LIEF REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(toml11 REQUIRED)

# These install no CMake package. The shared library is asked for by name: Unicorn's static archive crashes.
function(emucov_import name header library)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY lib${library}.so REQUIRED)
  add_library(imported::${name} SHARED IMPORTED)
  set_target_properties(imported::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

emucov_import(capstone capstone/capstone.h capstone)
emucov_import(dw elfutils/libdw.h dw)
emucov_import(elf libelf.h elf)
emucov_import(lua lua.hpp lua)
emucov_import(unicorn unicorn/unicorn.h unicorn)
emucov_import(xxhash xxhash.h xxhash)
emucov_import(zstd zstd.h zstd)
emucov_import(zydis Zydis/Zydis.h Zydis) # From the system: conda-forge has none.

# A conda environment's libraries need the newer libstdc++ that lies beside them.
get_filename_component(EMUCOV_LIBRARY_DIR ${unicorn_LIBRARY} DIRECTORY)
link_directories(${EMUCOV_LIBRARY_DIR})
add_link_options(LINKER:--as-needed)

# LIEF's package defines this for its users. Files that share a precompiled header must all have it.
add_compile_definitions(_GLIBCXX_USE_CXX11_ABI=1)
