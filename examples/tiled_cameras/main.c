/* Many cameras look at one scene. Their colour, object ids and depth arrive as [N, C, H, W] tensors, and a viewer
 * shows the batch. Try --count 1024 --size 128x128. */
#include "cameras.h"

#include "compute.h"
#include "flags.h"
#include "host.h"

#include <stdio.h>

static tp_tensor create_batch(tp_device device, tp_dtype dtype, int64_t channels, const flags *options)
{
    const int64_t shape[] = {options->count, channels, options->height, options->width};
    void *data = compute_alloc(device, tp_dtype_size(dtype) * shape[0] * shape[1] * shape[2] * shape[3]);
    return (device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(data, dtype, 4, shape);
}

int main(int argc, char **argv)
{
    flags options = {.width = 120, .height = 80, .count = 100};
    flags_parse(&options, argc, argv);
    cameras *renderer = cameras_create(options.tensors, options.count, options.width, options.height);
    tp_device device = cameras_device(renderer);
    tp_tensor colour = create_batch(device, TP_F32, 3, &options), ids = create_batch(device, TP_U32, 1, &options),
              depth = create_batch(device, TP_F32, 1, &options);
    const tp_copy nchw = {sizeof nchw, .layout = TP_LAYOUT_NCHW};
    const tp_picture picture = {sizeof picture, .layout = TP_LAYOUT_NCHW};

    tp_viewer *viewer = NULL;
    if (!options.offscreen &&
        tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), .title = "tiled cameras"}, &viewer) != TP_OK)
        fprintf(stderr, "showing nothing: %s\n", tp_last_error());

    uint32_t frames = flags_frames(&options, viewer);
    for (uint32_t step = 0; step < frames && (!viewer || tp_viewer_poll(viewer) == TP_OK); step++) {
        cameras_draw(renderer, 0.01f * (float)step);

        tp_frame *frame;
        CHECK(tp_ring_begin_read(cameras_ring(renderer), NULL, &frame));
        /* One launch each. Three channels drop the atlas's alpha. */
        CHECK(tp_image_read(tp_frame_image(frame, CAMERAS_COLOUR_IMAGE), &colour, &nchw, NULL));
        CHECK(tp_image_read(tp_frame_image(frame, CAMERAS_ID_IMAGE), &ids, &nchw, NULL));
        CHECK(tp_image_read(tp_frame_image(frame, CAMERAS_DEPTH_IMAGE), &depth, &nchw, NULL));
        CHECK(tp_frame_end(frame));

        if (viewer)
            CHECK(tp_viewer_show(viewer, &colour, &picture, NULL));
    }
    flags_save(&options, "colour", &colour);
    flags_save(&options, "ids", &ids);
    flags_save(&options, "depth", &depth);

    tp_viewer_destroy(viewer);
    cameras_destroy(renderer);
    compute_free(device, colour.data);
    compute_free(device, ids.data);
    compute_free(device, depth.data);
    return 0;
}
