# What a renderer links: contexts, shared objects, rings, pools, and kernels and graphs in a queue.
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
add_layer(interop
    base/call.c base/clock.c base/memory.c base/report.c base/thread.c
    gl/calls.c gl/copy.c gl/formats.c gl/objects.c gl/ring.c
    graph/check.c graph/code.c graph/cubin.c graph/graph.c graph/reach.c graph/steps.c
    host/host.c
    launch/arguments.c launch/container.c launch/module.c launch/record.c
    ring/crossing.c ring/frame.c ring/members.c ring/modes.c ring/retire.c ring/ring.c ring/slots.c ring/submit.c
    ring/submitters.c
    share/barriers.c share/buffer.c share/context.c share/copy.c share/events.c share/external.c
    share/image.c share/image_desc.c share/initial_release.c share/launcher.c share/ownership.c share/pairing.c
    share/pool.c share/pool_memory.c share/timeline.c
    tensor/axes.c tensor/format.c tensor/plan.c tensor/tensor.c
    vulkan/buffers.c vulkan/commands.c vulkan/device.c vulkan/features.c vulkan/images.c vulkan/instance.c
    vulkan/kernels.c vulkan/memory.c
    ${kernels}/conversion.c ${TENSORPANE_VOLK_INCLUDE}/volk.c)
target_compile_definitions(tensorpane-interop-objects PUBLIC TP_VERSION="${PROJECT_VERSION}")
target_compile_definitions(tensorpane-interop-objects PRIVATE TP_INTEROP_ONLY)
target_include_directories(tensorpane-interop-objects PUBLIC ${PROJECT_SOURCE_DIR}/include .. ${kernels})
target_include_directories(tensorpane-interop-objects SYSTEM PUBLIC ${TENSORPANE_VULKAN_INCLUDE} ${TENSORPANE_VOLK_INCLUDE})
target_link_libraries(tensorpane-interop-objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_options(tensorpane-interop-objects PRIVATE -fno-lto) # the static library is made from machine code

# Only the interop library has this. The whole library takes its needs from the layers above.
add_library(tensorpane-interop-needs OBJECT vulkan/needs.c)
set_target_properties(tensorpane-interop-needs PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_options(tensorpane-interop-needs PRIVATE -fno-lto)
target_compile_definitions(tensorpane-interop-needs PRIVATE TP_INTEROP_ONLY)
target_link_libraries(tensorpane-interop-needs PRIVATE tensorpane-interop-objects)

if(TENSORPANE_HAS_CUDA)
    target_sources(tensorpane-interop-objects PRIVATE cuda/contexts.c cuda/cupti.c cuda/device.c cuda/graphs.c
                   cuda/import.c cuda/modules.c cuda/ranges.c cuda/release.c cuda/stream.c cuda/unshared.c)
    set_source_files_properties(base/call.c PROPERTIES COMPILE_DEFINITIONS TP_HAVE_NVTX)
    find_path(TENSORPANE_CUPTI_INCLUDE cupti_callbacks.h
              HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
    if(TENSORPANE_CUPTI_INCLUDE)
        target_include_directories(tensorpane-interop-objects SYSTEM PRIVATE ${TENSORPANE_CUPTI_INCLUDE})
        set_source_files_properties(cuda/cupti.c PROPERTIES COMPILE_DEFINITIONS TP_HAVE_CUPTI)
    else()
        message(NOTICE "tensorpane: CUPTI's headers were not found, so graphs in a queue are left out")
    endif()
    tensorpane_add_kernels(tensorpane-interop-objects ${kernels}/convert.cu OPTIONS -std=c++17 --threads=0)
    target_link_libraries(tensorpane-interop-objects PUBLIC CUDA::cudart_static)
else()
    target_sources(tensorpane-interop-objects PRIVATE cuda/absent.c)
    set_source_files_properties(cuda/absent.c PROPERTIES COMPILE_DEFINITIONS TP_WHY_NO_CUDA="${TENSORPANE_WHY_NO_CUDA}")
endif()
