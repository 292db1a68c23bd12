# What `cmake --install` lays out. It can be moved as a whole: the program finds its libraries relative to itself.

set(private_libraries lib/emucov)
set(documents share/doc/emucov)

# An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and LD_LIBRARY_PATH does not override it. That
# variable is often set for the guest.
set_target_properties(emucov PROPERTIES INSTALL_RPATH $ORIGIN/../${private_libraries})
target_link_options(emucov PRIVATE LINKER:--disable-new-dtags)

install(TARGETS emucov RUNTIME DESTINATION bin)
install(FILES emucov.bash DESTINATION share/bash-completion/completions RENAME emucov)
install(FILES emucov.zsh DESTINATION share/zsh/vendor-completions RENAME _emucov)
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${documents})
install(DIRECTORY ../docs ../examples ../emu/board/boards DESTINATION ${documents} USE_SOURCE_PERMISSIONS)

configure_file(install.cmake.in install.cmake @ONLY)
install(CODE "set(built_program [[$<TARGET_FILE:emucov>]])")
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake)
