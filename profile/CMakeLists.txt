emucov_component(profile USES support LIBRARIES nlohmann_json::nlohmann_json imported::zstd)
