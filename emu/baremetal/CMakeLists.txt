emucov_component(baremetal USES support loader targets core machine board)
