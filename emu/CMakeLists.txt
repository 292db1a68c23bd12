emucov_component(emu USES support loader targets profile LIBRARIES imported::unicorn nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
