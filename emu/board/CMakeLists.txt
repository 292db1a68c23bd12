emucov_component(board USES support loader targets core machine
  LIBRARIES toml11::toml11 pugixml::pugixml imported::lua)

# The boards that come with emucov and the Lua prelude are part of the executable, so it needs no data folder.
file(GLOB files CONFIGURE_DEPENDS boards/* script/*.lua)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set(entries "")
foreach(path IN LISTS files)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${path})
  file(READ ${path} text)
  string(APPEND entries "        {\"${name}\", R\"file(${text})file\"},\n")
endforeach()
configure_file(embedded_files.cpp.in embedded_files.cpp @ONLY)
target_sources(emucov-board PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
