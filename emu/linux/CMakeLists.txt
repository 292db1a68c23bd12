emucov_component(linux USES support loader targets core machine debug)
