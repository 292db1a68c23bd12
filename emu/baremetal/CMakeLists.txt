emucov_component(baremetal USES support loader targets core machine LIBRARIES tomlplusplus::tomlplusplus)
