# What `cmake --install` puts in place for find_package(headrace). The layers are static libraries,
# so the package finds the libraries under them again, in the same way.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_property(layers GLOBAL PROPERTY HEADRACE_LAYERS)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
install(TARGETS headrace ${layers} EXPORT headrace)
install(TARGETS headrace_cli)
install(DIRECTORY include/headrace TYPE INCLUDE)
install(EXPORT headrace NAMESPACE headrace:: FILE targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/headrace-config.cmake.in headrace-config.cmake @ONLY)
install(FILES cmake/dependencies.cmake cmake/system_packages.cmake
              ${PROJECT_BINARY_DIR}/headrace-config.cmake
              ${PROJECT_BINARY_DIR}/headrace-config-version.cmake
        DESTINATION ${package_folder})
