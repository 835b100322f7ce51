# The compiler for view shaders. It is a module of its own, which the library loads only to paint with one.
find_package(PkgConfig)
if(PkgConfig_FOUND)
    pkg_check_modules(SHADERC QUIET shaderc_combined)
    pkg_check_modules(GLSLANG QUIET glslang spirv) # Debian's shaderc_combined lacks them, and its shared library too
endif()
if(NOT SHADERC_FOUND)
    message(NOTICE "tensorpane: shaderc was not found, so view shaders are left out")
    return()
endif()

set(source ${PROJECT_SOURCE_DIR}/shaders/paint.comp)
set(prelude ${CMAKE_CURRENT_BINARY_DIR}/prelude.glsl)
file(GLOB included ${PROJECT_SOURCE_DIR}/shaders/*.glsl ${PROJECT_SOURCE_DIR}/shaders/*.h)
add_custom_command(
    OUTPUT ${prelude}
    COMMAND ${TENSORPANE_GLSLC} -E -DVIEW_SHADER -o ${prelude}.i ${source}
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${prelude}.i -DOUTPUT=${prelude} -P ${PROJECT_SOURCE_DIR}/cmake/prelude.cmake
    DEPENDS ${source} ${included} ${PROJECT_SOURCE_DIR}/cmake/prelude.cmake
    VERBATIM)

add_library(tensorpane-glsl MODULE compiler.c ${prelude})
set_source_files_properties(compiler.c PROPERTIES COMPILE_DEFINITIONS PRELUDE="${prelude}" OBJECT_DEPENDS ${prelude})
set_target_properties(tensorpane-glsl PROPERTIES C_VISIBILITY_PRESET hidden OUTPUT_NAME tensorpane-glsl-${PROJECT_VERSION})
get_target_property(beside tensorpane BINARY_DIR)
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(tensorpane-glsl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${beside})
endif()
target_include_directories(tensorpane-glsl PRIVATE ../.. ${SHADERC_INCLUDE_DIRS})
target_link_directories(tensorpane-glsl PRIVATE ${SHADERC_LIBRARY_DIRS} ${GLSLANG_LIBRARY_DIRS})
target_link_libraries(tensorpane-glsl PRIVATE ${SHADERC_LIBRARIES} ${GLSLANG_LIBRARIES} stdc++ m)
target_link_options(tensorpane-glsl PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--strip-debug)
add_dependencies(tensorpane tensorpane-glsl)
