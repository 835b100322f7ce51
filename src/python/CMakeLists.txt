# The Python package. `cmake --install BUILD --component python --prefix FOLDER` puts it in FOLDER/tensorpane.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(tensorpane-python MODULE module.c allocator.c controls.c dlpack.c frames.c objects.c picture.c pools.c rings.c)
set_target_properties(tensorpane-python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so C_VISIBILITY_PRESET hidden)
target_compile_definitions(tensorpane-python PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(tensorpane-python PRIVATE tensorpane Python::Module Threads::Threads m ${CMAKE_DL_LIBS})
target_include_directories(tensorpane-python SYSTEM PRIVATE ${TENSORPANE_VULKAN_INCLUDE})

# Its parts find one another by RPATH, which unlike RUNPATH comes before LD_LIBRARY_PATH.
set_target_properties(tensorpane-python tensorpane-cli tensorpane PROPERTIES INSTALL_RPATH $ORIGIN)
foreach(target tensorpane-python tensorpane-cli tensorpane)
    set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endforeach()
set(CMAKE_INSTALL_MESSAGE NEVER)
set(place DESTINATION tensorpane COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS tensorpane-python tensorpane-cli tensorpane RUNTIME ${place} LIBRARY ${place} NAMELINK_SKIP)
if(TARGET tensorpane-glsl)
    install(TARGETS tensorpane-glsl RUNTIME ${place})
endif()
install(DIRECTORY tensorpane/ ${place} PATTERN __pycache__ EXCLUDE)

# The licences of what is built in, where the system keeps them as Debian does.
foreach(package libshaderc-dev glslang-dev spirv-headers spirv-tools libvulkan-volk-dev fonts-dejavu-core)
    file(GLOB notices /usr/share/doc/${package}/copyright)
    if(notices)
        list(GET notices 0 notice)
        file(REAL_PATH ${notice} notice)
        install(FILES ${notice} RENAME ${package}.txt DESTINATION tensorpane/licenses COMPONENT python EXCLUDE_FROM_ALL)
    endif()
endforeach()

if(TENSORPANE_TESTS)
    add_custom_target(tensorpane-package ALL COMMENT "Putting the Python package into python/" VERBATIM COMMAND
        ${CMAKE_COMMAND} -DCOMPONENT=python -DCMAKE_INSTALL_PREFIX=${PROJECT_BINARY_DIR}/python -P cmake_install.cmake)
    add_dependencies(tensorpane-package tensorpane-python tensorpane-cli)
endif()
