emucov_component(support PUBLIC_LIBRARIES fmt::fmt LIBRARIES imported::xxhash PRECOMPILE ${EMUCOV_COMMON_HEADERS})
set_source_files_properties(text.cpp PROPERTIES COMPILE_DEFINITIONS EMUCOV_VERSION="${PROJECT_VERSION}")
