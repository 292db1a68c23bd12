emucov_component(targets USES support LIBRARIES imported::capstone imported::unicorn imported::zydis)
