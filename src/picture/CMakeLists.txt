# A tensor as colours.
set(shaders ${PROJECT_SOURCE_DIR}/shaders)
add_layer(picture
    channel/channel.c channel/curve.c channel/gate.c channel/mailbox.c channel/point_log.c channel/reader.c
    channel/relay.c channel/replays.c channel/reserve.c channel/writer.c
    paint/canvas.c paint/canvas_image.c paint/choices.c paint/colormaps.c paint/dispatch.c paint/hints.c paint/labels.c
    paint/needs.c paint/outgrown.c
    paint/params.c paint/pipelines.c paint/placing.c paint/readback.c paint/record.c paint/render.c paint/values.c paint/view_shaders.c
    snapshot/snapshot.c snapshot/unpack.c
    storage/arena.c storage/host_memory.c storage/pool.c storage/ring.c storage/shader_text.c storage/storage.c
    tiling/axes.c tiling/gather.c tiling/inputs.c tiling/layers.c tiling/options.c tiling/series.c tiling/slice.c
    tiling/tiling.c tiling/upload.c tiling/view.c)
tensorpane_add_shaders(tensorpane-picture-objects ${shaders}/histogram.comp ${shaders}/measure.comp ${shaders}/osd.comp
                       ${shaders}/measure_layers.comp ${shaders}/measure_run.comp
                       ${shaders}/paint.comp ${shaders}/percentile.comp
                       ${shaders}/percentile_small.comp ${shaders}/probe.comp ${shaders}/resolve.comp
                       ${shaders}/strokes.comp)
target_include_directories(tensorpane-picture-objects PUBLIC ${shaders})
