emucov_component(board USES support loader targets core machine LIBRARIES toml11::toml11)
