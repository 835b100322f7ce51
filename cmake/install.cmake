# Installs the library, its headers, the command, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tensorpane)
install(TARGETS tensorpane EXPORT tensorpane INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET tensorpane-glsl)
    install(TARGETS tensorpane-glsl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/tensorpane TYPE INCLUDE)
install(EXPORT tensorpane NAMESPACE tensorpane:: FILE tensorpaneTargets.cmake DESTINATION ${package})
file(CONFIGURE OUTPUT tensorpaneConfig.cmake @ONLY CONTENT [[
include(${CMAKE_CURRENT_LIST_DIR}/tensorpaneTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/kernels.cmake)
]])
write_basic_package_version_file(tensorpaneConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tensorpaneConfig.cmake ${PROJECT_BINARY_DIR}/tensorpaneConfigVersion.cmake
              cmake/kernels.cmake DESTINATION ${package})

if(TENSORPANE_CLI)
    file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET tensorpane-cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_library})
    install(TARGETS tensorpane-cli)
endif()

# Its paths are relative to itself, so that --prefix may be given at install time.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT tensorpane.pc @ONLY CONTENT [[
Name: tensorpane
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${pcfiledir}/@to_headers@
Libs: -L${pcfiledir}/.. -ltensorpane
]])
install(FILES ${PROJECT_BINARY_DIR}/tensorpane.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
