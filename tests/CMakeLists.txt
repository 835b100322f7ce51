# The programs that pytest runs, and the module that it loads.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

include_directories(support)

add_library(test-sides OBJECT support/side_cpu.c)
target_link_libraries(test-sides PUBLIC tensorpane-objects)

add_executable(test-core support/rig.c
    interop/fake_graphs.c interop/fake_nvx.c interop/test_cubins.c interop/test_graphs.c interop/test_pools.c
    interop/test_devices.c interop/test_frames.c interop/test_handles.c interop/test_kinds.c interop/test_launch.c
    interop/test_misuse.c interop/test_objects.c interop/test_resize.c interop/test_ring.c interop/test_slots.c interop/test_soak.c
    interop/test_stuck.c picture/test_channel.c picture/test_replays.c picture/test_ring_pictures.c
    picture/test_steady.c viewer/test_curve.c viewer/test_drawing.c viewer/test_route.c viewer/test_scene.c)
target_link_options(test-core PRIVATE LINKER:--wrap=calloc,--wrap=malloc,--wrap=fopen
                    LINKER:--wrap=tp_cuda_listen,--wrap=tp_cuda_is_listening,--wrap=tp_cuda_stop_listening
                    LINKER:--wrap=tp_scene_lay_out,--wrap=tp_columns_pick,--wrap=tp_columns_reduce,--wrap=tp_painter_create)
target_link_libraries(test-core PRIVATE tensorpane-objects test-sides PkgConfig::CMOCKA)

add_executable(test-faults support/faults.c project/test_faults.c)
tensorpane_add_shaders(test-faults support/empty.comp)
target_link_libraries(test-faults PRIVATE tensorpane-objects test-sides PkgConfig::CMOCKA)
target_link_options(test-faults PRIVATE LINKER:--wrap=close,--wrap=tp_alloc,--wrap=tp_thread_start
                    LINKER:--wrap=tp_instance_init,--wrap=tp_instance_load_device,--wrap=tp_cuda_calls_load)

find_package(OpenGL REQUIRED COMPONENTS OpenGL EGL GLX)
find_package(X11 REQUIRED)
add_executable(test-gl support/opengl.c interop/gl_rig.c interop/test_gl_pixels.c interop/test_gl_rings.c)
target_link_libraries(test-gl PRIVATE tensorpane-objects test-sides PkgConfig::CMOCKA OpenGL::OpenGL OpenGL::EGL OpenGL::GLX
                      X11::X11)

include(support/probe.cmake)

add_library(test-presenter-layer MODULE support/presenter_layer.c)
target_include_directories(test-presenter-layer SYSTEM PRIVATE ${TENSORPANE_VULKAN_INCLUDE})
target_link_libraries(test-presenter-layer PRIVATE X11::xcb Threads::Threads)

if(TENSORPANE_HAS_CUDA)
    target_sources(test-sides PRIVATE support/side_cuda.cu)
    target_sources(test-core PRIVATE interop/test_cuda.c interop/test_cuda_contexts.c)
    target_compile_definitions(test-faults PRIVATE TESTS_HAVE_CUDA)
endif()

if(TARGET example-common)
    add_executable(test-guest interop/test_guest.c)
    target_link_libraries(test-guest PRIVATE example-common PkgConfig::CMOCKA Threads::Threads)

    add_executable(test-renderer interop/test_renderer.c)
    target_link_libraries(test-renderer PRIVATE example-common PkgConfig::CMOCKA)

    add_executable(test-addresses interop/test_addresses.c)
    tensorpane_add_shaders(test-addresses interop/scramble.comp)
    target_link_libraries(test-addresses PRIVATE example-common PkgConfig::CMOCKA)

    set(common ${PROJECT_SOURCE_DIR}/examples/common)
    add_executable(test-guest-volk interop/test_guest.c ${TENSORPANE_VOLK_INCLUDE}/volk.c
                   ${common}/commands.c ${common}/compute.c ${common}/host.c ${common}/memory.c)
    target_compile_definitions(test-guest-volk PRIVATE HOST_USES_VOLK)
    target_include_directories(test-guest-volk PRIVATE ${common})
    target_include_directories(test-guest-volk SYSTEM PRIVATE ${TENSORPANE_VULKAN_INCLUDE} ${TENSORPANE_VOLK_INCLUDE})
    target_link_libraries(test-guest-volk PRIVATE tensorpane PkgConfig::CMOCKA Threads::Threads ${CMAKE_DL_LIBS})
    if(TENSORPANE_HAS_CUDA)
        target_compile_definitions(test-guest-volk PRIVATE EXAMPLES_HAVE_CUDA)
        target_link_libraries(test-guest-volk PRIVATE CUDA::cudart_static)
    endif()
endif()

if(TARGET example-common AND TENSORPANE_HAS_CUDA)
    add_executable(test-kernels interop/test_kernels.c interop/kernels.cu)
    tensorpane_add_kernels(test-kernels interop/kernels.cu)
    tensorpane_add_shaders(test-kernels interop/increment.comp)
    target_link_libraries(test-kernels PRIVATE example-common PkgConfig::CMOCKA CUDA::cudart_static)
    tensorpane_add_kernels(test-addresses interop/kernels.cu)

    add_executable(test-cuda-graphs interop/test_cuda_graphs.cu)
    target_link_libraries(test-cuda-graphs PRIVATE example-common PkgConfig::CMOCKA)
endif()

add_executable(test-watcher feed/watcher.c)
target_link_libraries(test-watcher PRIVATE tensorpane)

# support/fuzzing.py builds these with libFuzzer. Here they only get the warnings, and clang-tidy their flags.
add_library(test-fuzz-targets OBJECT cli/fuzz_npy_header.c cli/fuzz_safetensors.c feed/fuzz_feed_message.c feed/fuzz_pipe_stream.c)
target_link_libraries(test-fuzz-targets PRIVATE tensorpane-objects)
target_compile_options(test-fuzz-targets PRIVATE -UNDEBUG)

include(ctest.cmake)
