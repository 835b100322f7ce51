if(NOT TENSORPANE_VIEWER)
    message(STATUS "tensorpane: the examples need the viewer, and are left out")
    return()
endif()

if(TENSORPANE_HAS_CUDA)
    foreach(name minimal surface)
        add_executable(example-${name} ${name}.cu)
        target_link_libraries(example-${name} PRIVATE tensorpane)
    endforeach()
endif()

# The renderers link the Vulkan loader, as most programs do. The library itself does not.
find_library(TENSORPANE_VULKAN_LOADER vulkan HINTS ENV VULKAN_SDK PATH_SUFFIXES lib REQUIRED)

add_library(example-common STATIC common/commands.c common/compute.c common/flags.c common/host.c common/memory.c
            common/pipeline.c common/scene.c common/screen.c)
tensorpane_add_shaders(example-common common/scene.vert common/scene.frag common/scene_ids.frag)
target_include_directories(example-common PUBLIC common)
target_include_directories(example-common SYSTEM PUBLIC ${TENSORPANE_VULKAN_INCLUDE})
target_link_libraries(example-common PUBLIC tensorpane ${TENSORPANE_VULKAN_LOADER} m PRIVATE glfw)
if(TENSORPANE_HAS_CUDA)
    target_compile_definitions(example-common PRIVATE EXAMPLES_HAVE_CUDA)
    target_link_libraries(example-common PRIVATE CUDA::cudart_static)
endif()

function(add_renderer name)
    add_executable(example-${name} ${name}/main.c ${ARGN})
    target_link_libraries(example-${name} PRIVATE example-common)
    if(TENSORPANE_HAS_CUDA AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}/kernels.h)
        target_sources(example-${name} PRIVATE common/kernels.cu)
        target_include_directories(example-${name} PRIVATE ${name})
    endif()
endfunction()

add_renderer(tiled_cameras tiled_cameras/cameras.c)
add_library(example-cameras MODULE tiled_cameras/cameras.c) # for python/tiled_cameras.py
target_link_libraries(example-cameras PRIVATE example-common)
add_renderer(postprocess)
add_renderer(jacobian jacobian/mesh.c)
tensorpane_add_shaders(example-jacobian jacobian/mesh.vert jacobian/mesh.frag)
add_renderer(particles)
tensorpane_add_shaders(example-particles particles/point.vert particles/point.frag)
add_renderer(own_viewer)
add_renderer(paint)

add_subdirectory(bench)
