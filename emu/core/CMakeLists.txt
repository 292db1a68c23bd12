emucov_component(core USES support targets)
