emucov_component(loader USES support LIBRARIES LIEF::LIEF imported::dw imported::elf)
