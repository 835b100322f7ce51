find_program(TENSORPANE_GLSLC glslc HINTS ENV VULKAN_SDK PATH_SUFFIXES bin REQUIRED)

# Compiles each shader to NAME.STAGE.inc, a list of numbers that the target's sources can include in an array.
function(tensorpane_add_shaders target)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}-shaders)
    file(MAKE_DIRECTORY ${folder})
    foreach(shader ${ARGN})
        cmake_path(ABSOLUTE_PATH shader)
        cmake_path(GET shader FILENAME name)
        set(output ${folder}/${name}.inc)
        add_custom_command(
            OUTPUT ${output}
            COMMAND ${TENSORPANE_GLSLC} -O -Werror --target-env=vulkan1.2 -mfmt=num -MD -o ${output} ${shader}
            DEPENDS ${shader}
            DEPFILE ${output}.d
            COMMENT "Compiling shader ${name}"
            VERBATIM)
        target_sources(${target} PRIVATE ${output})
    endforeach()
    target_include_directories(${target} PRIVATE ${folder})
endfunction()
