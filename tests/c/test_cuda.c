/* What only CUDA can get wrong. */
#include "rig.h"

#include "cuda/state.h"

#define CUDA_OK(call) assert_int_equal((call), cudaSuccess)

static void a_capturing_stream_is_refused_and_its_graph_survives(void **state)
{
    tp_ring *pictures, *ring = rig_ring(TP_RING_EVERY, TP_RING_TO_VULKAN, 1, 0);
    tp_frame *frame, *none;
    uint32_t *words = side->alloc(sizeof *words * TEXELS);
    tp_tensor tensor = rig_tensor(words, TP_U32, HEIGHT, WIDTH);
    cudaGraph_t graph;
    OK(tp_ring_create(context, NULL, &pictures));
    OK(tp_ring_begin_write(ring, stream, &frame));

    CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    side->fill(stream, words, TEXELS, 1);
    FAILS(TP_ERROR_STATE, "capturing", tp_ring_show(pictures, &tensor, NULL, stream));
    FAILS(TP_ERROR_STATE, "capturing", tp_ring_begin_write(ring, stream, &none));
    FAILS(TP_ERROR_STATE, "capturing", tp_image_write(tp_frame_image(frame, 0), &tensor, NULL, stream));
    FAILS(TP_ERROR_STATE, "capturing", tp_frame_end(frame));
    CUDA_OK(cudaStreamEndCapture(stream, &graph));
    CUDA_OK(cudaGraphDestroy(graph));

    vk_end reader;
    vk_end_init(&reader, pictures, false);
    OK(tp_frame_end(frame));
    side->fill(stream, words, TEXELS, 1);
    OK(tp_ring_show(pictures, &tensor, NULL, stream));
    OK(vk_end_read(&reader));
    vk_end_finish(&reader);
    assert_int_equal(reader.last, 1);
    assert_int_equal(reader.wrong, 0);
    tp_ring_destroy(pictures);
    tp_ring_destroy(ring);
    side->release(words);
}

static void memory_that_is_not_this_devices_is_refused(void **state)
{
    tp_ring *ring;
    tp_context *none;
    uint32_t on_host[4], *pinned, *words = side->alloc(sizeof on_host);
    CUDA_OK(cudaMallocHost((void **)&pinned, sizeof on_host));
    OK(tp_ring_create(context, NULL, &ring));
    tp_tensor tensor = rig_tensor(on_host, TP_U32, 2, 2);
    FAILS(TP_ERROR_DEVICE, "not CUDA device memory", tp_ring_show(ring, &tensor, NULL, stream));
    tensor.data = pinned;
    FAILS(TP_ERROR_DEVICE, "not CUDA device memory", tp_ring_show(ring, &tensor, NULL, stream));
    tensor.data = words;
    tensor.device_index = 99;
    FAILS(TP_ERROR_DEVICE, "CUDA device 99", tp_ring_show(ring, &tensor, NULL, stream));
    FAILS(TP_ERROR_DEVICE, "no CUDA device 99",
          tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), TP_DEVICE_CUDA, 99}, &none));
    tensor.device_index = 0;
    OK(tp_ring_show(ring, &tensor, NULL, stream));
    CUDA_OK(cudaGetLastError());
    tp_ring_destroy(ring);
    CUDA_OK(cudaFreeHost(pinned));
    side->release(words);
}

static void *show_from_a_bare_thread(void *user)
{
    static CUcontext current;
    CUresult (*get_current)(CUcontext *);
    tp_ring *ring;
    cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", (void **)&get_current, 12000, cudaEnableDefault, NULL);
    bool good = tp_ring_create(context, NULL, &ring) == TP_OK && tp_ring_show(ring, user, NULL, NULL) == TP_OK;
    tp_ring_destroy(ring);
    return good && get_current(&current) == CUDA_SUCCESS ? &current : NULL;
}

static void a_thread_with_no_cuda_context_is_left_without_one(void **state)
{
    tp_tensor tensor = rig_tensor(side->alloc(16), TP_U32, 2, 2);
    pthread_t thread;
    void *current;
    assert_int_equal(pthread_create(&thread, NULL, show_from_a_bare_thread, &tensor), 0);
    pthread_join(thread, &current);
    assert_non_null(current);
    assert_null(*(CUcontext *)current);
    side->release(tensor.data);
}

static void an_image_is_an_array_and_a_texture(void **state)
{
    tp_image *image;
    uint8_t sent[3][5] = {{1, 2, 3, 4, 5}, {6, 7}, {8, 0, 0, 0, 9}}, received[3][5];
    tp_tensor tensor = rig_tensor(side->alloc(sizeof sent), TP_U8, 3, 5);
    struct cudaResourceDesc resource;
    side->copy(tensor.data, sent, sizeof sent);
    OK(tp_image_create(context, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R8, 5, 3}, &image));
    OK(tp_image_write(image, &tensor, NULL, NULL));
    CUDA_OK(cudaMemcpy2DFromArray(received, 5, tp_image_array(image), 0, 0, 5, 3, cudaMemcpyDeviceToHost));
    assert_memory_equal(received, sent, sizeof sent);
    CUDA_OK(cudaGetTextureObjectResourceDesc(&resource, tp_image_texture(image)));
    assert_ptr_equal(resource.res.array.array, tp_image_array(image));
    side->release(tensor.data);
    FAILS(TP_ERROR_UNSUPPORTED, "no linear address", tp_image_tensor(image, &tensor));
    tp_image_destroy(image);
}

int test_cuda(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_capturing_stream_is_refused_and_its_graph_survives),
        RIG_TEST(memory_that_is_not_this_devices_is_refused),
        RIG_TEST(a_thread_with_no_cuda_context_is_left_without_one),
        RIG_TEST(an_image_is_an_array_and_a_texture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
