emucov_component(baremetal USES support loader targets core machine debug board)
