emucov_component(report USES support loader targets profile
  LIBRARIES nlohmann_json::nlohmann_json pugixml::pugixml pantor::inja)
