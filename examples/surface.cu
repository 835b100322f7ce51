/* A kernel of your own writes the window's frame, so there is no tensor and no copy at all. */
#include <tensorpane/tensorpane.h>

#include <cstdio>

enum { WIDTH = 1280, HEIGHT = 720 };

static __global__ void weave(cudaSurfaceObject_t surface, int step)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    surf2Dwrite(make_uchar4(x / 5, y / 3, (x + step) ^ y, 255), surface, x * sizeof(uchar4), y);
}

static tp_status draw(tp_viewer *viewer, int step)
{
    const int64_t size[] = {HEIGHT, WIDTH, 4};
    tp_tensor shape = tp_tensor_cuda(nullptr, TP_U8, 3, size);
    tp_frame *frame;
    tp_status status = tp_viewer_begin(viewer, &shape, nullptr, nullptr, &frame);
    if (status != TP_OK)
        return status;
    weave<<<dim3(WIDTH / 256, HEIGHT), 256>>>(tp_image_surface(tp_frame_image(frame, 0)), step);
    return tp_frame_end(frame);
}

int main()
{
    tp_viewer *viewer;
    tp_status status = tp_viewer_create(nullptr, &viewer);
    for (int step = 0; status == TP_OK; step++)
        if ((status = draw(viewer, step)) == TP_OK)
            status = tp_viewer_wait(viewer, 16);
    if (status != TP_CLOSED)
        fprintf(stderr, "%s\n", tp_last_error());
    tp_viewer_destroy(viewer);
    return status != TP_CLOSED;
}
