emucov_component(debug USES support loader targets core machine)
