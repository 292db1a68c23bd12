emucov_component(engine USES support targets core codegen unicorn LIBRARIES imported::unicorn)
