# Each code folder is one library. It sees the headers of the folders that it names under USES and no others,
# so a layering mistake does not compile.

add_custom_target(generated-sources)

# Parsing these takes more than half of a typical file's time.
set(EMUCOV_COMMON_HEADERS <algorithm> <array> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional>
  <set> <span> <string> <unordered_map> <utility> <vector> <fmt/format.h>)

# emucov_component(NAME [USES folder...] [LIBRARIES private...] [PUBLIC_LIBRARIES public...] [PRECOMPILE header...])
function(emucov_component name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES;PUBLIC_LIBRARIES;PRECOMPILE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(emucov-${name} STATIC ${sources})
  if(ARG_PRECOMPILE)
    target_precompile_headers(emucov-${name} PRIVATE ${ARG_PRECOMPILE})
  else()
    target_precompile_headers(emucov-${name} REUSE_FROM emucov-support)
  endif()

  set(view ${PROJECT_BINARY_DIR}/include/${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  get_filename_component(parent ${view}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(emucov-${name} PUBLIC ${view})

  list(TRANSFORM ARG_USES PREPEND emucov-)
  target_link_libraries(emucov-${name} PUBLIC ${ARG_USES} ${ARG_PUBLIC_LIBRARIES} PRIVATE ${ARG_LIBRARIES})
endfunction()
