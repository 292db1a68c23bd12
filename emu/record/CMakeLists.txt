emucov_component(record USES support loader targets profile core codegen engine LIBRARIES nlohmann_json::nlohmann_json)
