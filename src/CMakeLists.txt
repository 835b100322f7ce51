# The library. Its objects are a target of their own, so that tests can reach what the shared library hides.
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
set(shaders ${PROJECT_SOURCE_DIR}/shaders)

add_library(tensorpane-objects OBJECT
    base/call.c base/clock.c base/memory.c base/report.c base/thread.c
    tensor/axes.c tensor/format.c tensor/gather.c tensor/layers.c tensor/plan.c tensor/restore.c
    tensor/series.c tensor/slice.c tensor/tensor.c tensor/tiling.c tensor/upload.c tensor/view.c
    ${kernels}/conversion.c host/host.c
    vulkan/buffers.c vulkan/commands.c vulkan/device.c vulkan/features.c vulkan/images.c vulkan/instance.c
    vulkan/kernels.c vulkan/memory.c ${TENSORPANE_VOLK_INCLUDE}/volk.c
    share/arena.c share/buffer.c share/context.c share/copy.c share/barriers.c share/events.c
    share/external.c share/frame.c share/initial_release.c
    share/image.c share/image_desc.c share/launcher.c share/ownership.c share/pool.c share/storage.c
    share/shader_text.c share/timeline.c
    launch/arguments.c launch/container.c launch/module.c launch/record.c
    ring/frames.c ring/members.c ring/modes.c ring/pictures.c ring/retire.c ring/ring.c ring/slots.c ring/submit.c
    channel/channel.c channel/curve.c channel/relay.c channel/reserve.c channel/writer.c
    paint/canvas.c paint/canvas_image.c paint/colormaps.c paint/hints.c paint/outgrown.c paint/params.c
    paint/pipelines.c paint/readback.c paint/record.c paint/render.c paint/values.c paint/view_shaders.c
    feed/budget.c feed/connection.c feed/feed.c feed/lending.c feed/link.c feed/list.c feed/protocol.c feed/publish.c
    feed/points.c feed/publisher.c feed/server.c feed/sockets.c feed/subscription.c
    feed/bridge.c feed/command.c feed/download.c feed/pipe.c feed/pipe_server.c feed/remote.c
    scene/input.c scene/keys.c scene/navigate.c scene/scene.c
    compose/chrome.c compose/columns.c compose/composer.c compose/describe.c compose/osd.c compose/plot.c
    compose/status.c compose/text_line.c compose/ticks.c
    output/display.c output/swapchain.c output/video.c
    survey/devices.c survey/environment.c survey/route.c survey/survey.c
    viewer/capture.c viewer/events.c viewer/feed_source.c viewer/group.c viewer/history.c viewer/playback.c
    viewer/presenter.c viewer/recording.c viewer/show.c viewer/thread.c viewer/viewer.c viewer/watch.c)
tensorpane_add_shaders(tensorpane-objects ${shaders}/histogram.comp ${shaders}/measure.comp ${shaders}/osd.comp
                       ${shaders}/measure_layers.comp ${shaders}/paint.comp ${shaders}/resolve.comp ${shaders}/strokes.comp
                       ${shaders}/percentile.comp)
set_target_properties(tensorpane-objects PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_definitions(tensorpane-objects PUBLIC TP_VERSION="${PROJECT_VERSION}")
target_include_directories(tensorpane-objects PUBLIC ${PROJECT_SOURCE_DIR}/include . ${kernels} ${shaders})
target_include_directories(tensorpane-objects SYSTEM PUBLIC ${TENSORPANE_VULKAN_INCLUDE} ${TENSORPANE_VOLK_INCLUDE})
target_link_libraries(tensorpane-objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)

if(TENSORPANE_HAS_CUDA)
    target_sources(tensorpane-objects PRIVATE cuda/device.c cuda/import.c cuda/modules.c cuda/release.c cuda/stream.c
                   cuda/unshared.c)
    set_source_files_properties(base/call.c PROPERTIES COMPILE_DEFINITIONS TP_HAVE_NVTX)
    tensorpane_add_kernels(tensorpane-objects ${kernels}/convert.cu OPTIONS -std=c++17 --threads=0)
    target_link_libraries(tensorpane-objects PUBLIC CUDA::cudart_static)
else()
    target_sources(tensorpane-objects PRIVATE cuda/absent.c)
    set_source_files_properties(cuda/absent.c PROPERTIES COMPILE_DEFINITIONS TP_WHY_NO_CUDA="${TENSORPANE_WHY_NO_CUDA}")
endif()

if(FREETYPE_FOUND AND TENSORPANE_FONT)
    target_sources(tensorpane-objects PRIVATE compose/font.c)
    target_link_libraries(tensorpane-objects PUBLIC Freetype::Freetype)
    set_source_files_properties(compose/font.c PROPERTIES COMPILE_DEFINITIONS TP_FONT_FILE="${TENSORPANE_FONT}")
else()
    target_sources(tensorpane-objects PRIVATE compose/font_none.c)
endif()

if(TENSORPANE_VIEWER)
    target_sources(tensorpane-objects PRIVATE output/screenshot.c output/wayland.c output/window_glfw.c
                   output/window_input.c output/x11.c)
    target_link_libraries(tensorpane-objects PUBLIC glfw PNG::PNG)
else()
    target_sources(tensorpane-objects PRIVATE output/window_none.c)
endif()

add_library(tensorpane SHARED)
add_library(tensorpane::tensorpane ALIAS tensorpane)
set_target_properties(tensorpane PROPERTIES SOVERSION 0)
if(NOT SKBUILD) # a wheel has no links, and would hold the library twice
    set_target_properties(tensorpane PROPERTIES VERSION ${PROJECT_VERSION})
endif()
target_include_directories(tensorpane INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tensorpane PRIVATE tensorpane-objects)
target_link_options(tensorpane PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(TENSORPANE_CUDA_WARNING) # again at every build, where it is seen
    add_custom_target(tensorpane-cuda-warning ALL ${CMAKE_COMMAND} -E echo "WARNING: ${TENSORPANE_CUDA_WARNING}" VERBATIM)
    add_dependencies(tensorpane-cuda-warning tensorpane)
endif()
