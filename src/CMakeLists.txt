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

foreach(layer interop picture feed viewer)
    add_subdirectory(${layer})
endforeach()

add_library(tensorpane SHARED)
add_library(tensorpane::tensorpane ALIAS tensorpane)
set_target_properties(tensorpane PROPERTIES SOVERSION 0)
if(NOT SKBUILD) # a wheel has no links, and would hold the library twice
    set_target_properties(tensorpane PROPERTIES VERSION ${PROJECT_VERSION})
endif()
target_include_directories(tensorpane INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tensorpane PRIVATE tensorpane-objects)
target_link_options(tensorpane PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
