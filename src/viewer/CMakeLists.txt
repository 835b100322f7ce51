# Panes on a window, or in memory.
add_layer(viewer
    compose/chrome.c compose/columns.c compose/composer.c compose/describe.c compose/figure.c compose/grouping.c
    compose/legend.c compose/magnitude.c compose/names.c compose/osd.c compose/palette.c compose/plot.c
    compose/plot_text.c compose/status.c compose/text_line.c compose/ticks.c compose/trace.c compose/widgets.c
    output/codec.c output/display.c output/replacement.c output/swapchain.c output/video.c
    scene/input.c scene/keys.c scene/layout.c scene/navigate.c scene/panel.c scene/panes.c scene/scene.c
    scene/steer.c scene/toolbar.c scene/widget_input.c scene/widget_layout.c
    survey/devices.c survey/environment.c survey/route.c survey/survey.c
    capture.c controls.c events.c feed_source.c group.c history.c intake.c playback.c presenter.c recording.c restore.c
    show.c snapshot.c thread.c viewer.c wanted.c watch.c)

if(FREETYPE_FOUND AND TENSORPANE_FONT)
    target_sources(tensorpane-viewer-objects PRIVATE compose/font.c)
    target_link_libraries(tensorpane-viewer-objects PUBLIC Freetype::Freetype)
    set_source_files_properties(compose/font.c PROPERTIES COMPILE_DEFINITIONS TP_FONT_FILE="${TENSORPANE_FONT}")
else()
    target_sources(tensorpane-viewer-objects PRIVATE compose/font_none.c)
endif()

if(TENSORPANE_VIEWER)
    target_sources(tensorpane-viewer-objects PRIVATE output/screenshot.c output/wayland.c output/window_glfw.c
                   output/window_input.c output/x11.c)
    target_link_libraries(tensorpane-viewer-objects PUBLIC glfw PNG::PNG)
else()
    target_sources(tensorpane-viewer-objects PRIVATE output/window_none.c)
endif()
