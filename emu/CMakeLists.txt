emucov_component(emu USES support loader targets profile LIBRARIES imported::unicorn tomlplusplus::tomlplusplus)
