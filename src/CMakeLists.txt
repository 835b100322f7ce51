# The libraries. tensorpane-objects has every layer's objects, so that tests can reach what a library hides.
add_library(tensorpane-objects INTERFACE)

# add_layer(NAME SOURCE...) makes tensorpane-NAME-objects, which is compiled as a user of the layers before it.
function(add_layer name)
    set(layer tensorpane-${name}-objects)
    add_library(${layer} OBJECT ${ARGN})
    set_target_properties(${layer} PROPERTIES C_VISIBILITY_PRESET hidden)
    get_target_property(before tensorpane-objects INTERFACE_LINK_LIBRARIES)
    if(before)
        target_link_libraries(${layer} PUBLIC ${before})
    endif()
    target_link_libraries(tensorpane-objects INTERFACE ${layer})
    target_sources(tensorpane-objects INTERFACE $<TARGET_OBJECTS:${layer}>)
endfunction()

function(add_shared_library name alias)
    add_library(${name} SHARED)
    add_library(tensorpane::${alias} ALIAS ${name})
    set_target_properties(${name} PROPERTIES SOVERSION 1 EXPORT_NAME ${alias})
    target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${name} PRIVATE ${ARGN})
    # The second keeps the library's own calls inside it, even if another copy is loaded.
    target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                        LINKER:-Bsymbolic-functions)
endfunction()

add_subdirectory(interop)
add_shared_library(tensorpane-interop interop tensorpane-interop-objects tensorpane-interop-needs)
target_compile_definitions(tensorpane-interop INTERFACE TP_INTEROP_ONLY)

# The static library is one object, with the CUDA runtime inside and every private name made local. So it can be linked
# beside a program's own volk, Vulkan loader and CUDA runtime.
set(object ${CMAKE_CURRENT_BINARY_DIR}/tensorpane-interop.o)
set(parts $<TARGET_OBJECTS:tensorpane-interop-objects> $<TARGET_OBJECTS:tensorpane-interop-needs>)
if(TENSORPANE_HAS_CUDA)
    list(APPEND parts $<TARGET_FILE:CUDA::cudart_static>)
endif()
add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${object} ${parts}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=tp_* ${object}
    DEPENDS tensorpane-interop-objects tensorpane-interop-needs ${parts}
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(tensorpane-interop-static STATIC ${object})
add_library(tensorpane::interop-static ALIAS tensorpane-interop-static)
set_target_properties(tensorpane-interop-static PROPERTIES OUTPUT_NAME tensorpane-interop EXPORT_NAME interop-static
                      LINKER_LANGUAGE C)
target_include_directories(tensorpane-interop-static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(tensorpane-interop-static INTERFACE TP_INTEROP_ONLY)
target_link_libraries(tensorpane-interop-static INTERFACE pthread dl rt m)
if(TENSORPANE_INTEROP_ONLY)
    return()
endif()

foreach(layer picture feed viewer)
    add_subdirectory(${layer})
endforeach()
add_shared_library(tensorpane tensorpane tensorpane-objects)
