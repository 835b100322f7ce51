# lib/_probe.abi3.so: the library's objects, probe.c and a cffi binding of both. Any Python from 3.11 on can load it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

set(python ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
if(NOT EXISTS ${python})
    set(python ${Python_EXECUTABLE})
endif()
execute_process(COMMAND ${python} -c "import cffi" RESULT_VARIABLE no_cffi ERROR_QUIET)
if(no_cffi)
    message(FATAL_ERROR "The tests need cffi. Run scripts/test, or: ${python} -m pip install -r tests/requirements.txt")
endif()

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tensorpane/*.h)
set(generator ${CMAKE_CURRENT_LIST_DIR}/generate_probe.py)
add_custom_command(OUTPUT _probe.c VERBATIM
    COMMAND ${python} ${generator} _probe.c ${CMAKE_C_COMPILER} -I${PROJECT_SOURCE_DIR}/include
            -I${CMAKE_CURRENT_LIST_DIR} -I${TENSORPANE_VULKAN_INCLUDE}
    COMMAND ${CMAKE_COMMAND} -E touch _probe.c # cffi leaves a file alone if its text is the same
    DEPENDS ${generator} ${headers} support/probe.h support/side.h)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/_probe.c PROPERTIES COMPILE_OPTIONS "-O0;-w"
                            COMPILE_DEFINITIONS Py_LIMITED_API=0x030b0000)

add_library(test-probe MODULE support/probe.c ${CMAKE_CURRENT_BINARY_DIR}/_probe.c)
set_target_properties(test-probe PROPERTIES OUTPUT_NAME _probe PREFIX "" SUFFIX .abi3.so)
target_link_libraries(test-probe PRIVATE tensorpane-objects test-sides Python::Module)
target_compile_definitions(test-probe PRIVATE VK_NO_PROTOTYPES)
target_link_options(test-probe PRIVATE LINKER:--wrap=access)
