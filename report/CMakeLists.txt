find_path(protozero_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

emucov_component(report USES support loader targets profile
  LIBRARIES nlohmann_json::nlohmann_json pugixml::pugixml pantor::inja)
target_include_directories(emucov-report SYSTEM PRIVATE ${protozero_INCLUDE_DIR})

# The HTML report's templates, style sheet and scripts are part of the executable, so it needs no data folder.
file(GLOB assets CONFIGURE_DEPENDS html/assets/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/html_assets.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DASSETS=${assets}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/html/embed.cmake
  DEPENDS ${assets} html/embed.cmake
  VERBATIM)
add_custom_target(html-assets DEPENDS ${embedded})
add_dependencies(generated-sources html-assets)
add_dependencies(emucov-report html-assets)
target_sources(emucov-report PRIVATE ${embedded})
