emucov_component(support PUBLIC_LIBRARIES fmt::fmt LIBRARIES imported::xxhash)
target_compile_definitions(emucov-support PRIVATE EMUCOV_VERSION="${PROJECT_VERSION}")
