emucov_component(codegen USES support targets)

# Of all that emu/unicorn knows, the code generator sees only the layouts of TCG's structures.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/codegen/emu/unicorn)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/emu/unicorn/tcg.hpp ${PROJECT_BINARY_DIR}/include/codegen/emu/unicorn/tcg.hpp
  SYMBOLIC)
