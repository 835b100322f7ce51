/* Kernels in a queue, against a fake driver: what is refused, and what reaches the driver in which order. That the
 * kernels run is for test_kernels.c to show, on a GPU. */
#include "fake_nvx.h"

#include <elf.h>
#include <stdio.h>
#include <unistd.h>

enum { BUFFER_BYTES = 4096 };
static const char PTX[] = ".version 8.0\n";

typedef struct params {
    int32_t width, height;
    uint64_t pointer, surface;
} params;

static const tp_kernel_info KERNELS[] = {
    {"_Z4blurPf", 1024, 0, false, 8, 1, {8}},
    {"mixed", 256, 1024, false, 56, 5, {8, 4, 8, sizeof(params), 8}},
    {"clustered", 1024, 0, true},
    {"wide", 1024, 0, false, 5000, 1, {5000}},
};

static struct {
    int extra_kernels, launches;
    const char *last_name;
    VkCuLaunchInfoNVX launch;
    uint64_t words[5][4]; /* the start of each argument */
    tp_job job;
} fake;

static VKAPI_ATTR void launch_kernel(VkCommandBuffer cmd, const VkCuLaunchInfoNVX *info)
{
    fake.launches++;
    fake.launch = *info;
    fake.last_name = (const char *)info->function;
    if (strncmp(fake.last_name, "tp_", 3) == 0)
        memcpy(&fake.job, info->pParams[0], sizeof fake.job);
    for (size_t i = 0; i < info->paramCount && strcmp(fake.last_name, "mixed") == 0; i++)
        memcpy(fake.words[i], info->pParams[i], KERNELS[1].parameter_sizes[i]);
}

static tp_status inspect_module(tp_backend *backend, const void *code, tp_kernel_visitor visit, void *user)
{
    assert_int_equal((uintptr_t)code % 8, 0);
    for (int i = 0; i < (int)TP_COUNT(KERNELS) + fake.extra_kernels; i++) {
        char name[32];
        snprintf(name, sizeof name, "extra_%d", i);
        TP_TRY(visit(user, i < (int)TP_COUNT(KERNELS) ? &KERNELS[i] : &(tp_kernel_info){name}));
    }
    return TP_OK;
}

static int fake_setup(void **state)
{
    memset(&fake, 0, sizeof fake);
    nvx_setup(state);
    context->gpu->vk.vkCmdCuLaunchKernelNVX = launch_kernel;
    context->backend->inspect_module = inspect_module;
    return 0;
}

static tp_status load(const void *code, size_t bytes)
{
    tp_module *module;
    char *exact = malloc(bytes + 1); /* unaligned, and ASan sees any read past its end */
    memcpy(exact + 1, code, bytes);
    tp_status status = tp_module_create(
        context, &(tp_module_desc){sizeof(tp_module_desc), .code = exact + 1, .bytes = bytes}, &module);
    assert_true((status == TP_OK) == (module != NULL));
    tp_module_destroy(module);
    free(exact);
    return status;
}

static tp_module *load_ptx(void)
{
    tp_module *module;
    OK(tp_module_create(context, &(tp_module_desc){sizeof(tp_module_desc), .code = PTX, .bytes = sizeof PTX}, &module));
    return module;
}

static void without_support_the_reason_is_given_and_rings_work(void **state)
{
    tp_gpu *gpu = context->gpu;
    FAILS(TP_ERROR_UNSUPPORTED, "on the CPU", tp_context_check_launch(context));
    FAILS(TP_ERROR_UNSUPPORTED, "on the CPU", load(PTX, sizeof PTX));
    FAILS(TP_ERROR_UNSUPPORTED, "lacks VK_NVX_binary_import",
          tp_vk_check_launch(gpu->instance.handle, gpu->instance.get_proc, gpu->physical.handle));
    context->backend->conversions = PTX;
    tp_launcher_init(context);
    FAILS(TP_ERROR_UNSUPPORTED, "VK_NVX_binary_import is not enabled", tp_context_check_launch(context));

    vk_end reader;
    tp_ring *ring = rig_ring(TP_RING_EVERY, TP_RING_TO_VULKAN, 1, 0);
    vk_end_init(&reader, ring, false);
    OK(rig_write(ring, stream, 1, 0));
    OK(vk_end_read(&reader));
    vk_end_finish(&reader);
    assert_true(reader.last == 1 && !reader.wrong);
    tp_ring_destroy(ring);
}

static void a_module_that_is_cut_anywhere_is_refused(void **state)
{
    const uint32_t fatbin[12] = {0xba55ed50, 16 << 16 | 1, 24};
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2];
    } cubin = {
        {ELFMAG, .e_machine = EM_CUDA, .e_shoff = sizeof(Elf64_Ehdr), .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 2}};
    for (size_t bytes = 1; bytes < 16 + 24; bytes++)
        FAILS(TP_ERROR_INVALID, "fatbin is truncated", load(fatbin, bytes));
    for (size_t bytes = 1; bytes < sizeof cubin; bytes++)
        FAILS(TP_ERROR_INVALID, "cubin is truncated", load(&cubin, bytes));
    OK(load(fatbin, sizeof fatbin));
    assert_int_equal(nvx.module_bytes, 16 + 24);
    OK(load(&cubin, sizeof cubin));
    cubin.header.e_shoff = UINT64_MAX - 8;
    FAILS(TP_ERROR_INVALID, "truncated", load(&cubin, sizeof cubin));
    cubin.header.e_machine = EM_X86_64;
    FAILS(TP_ERROR_INVALID, "for a CPU", load(&cubin, sizeof cubin));
}

static void what_is_no_module_is_refused(void **state)
{
    tp_module *module;
    const char source[] = "__global__ void blur() {}";
    FAILS(TP_ERROR_INVALID, "bytes is 0", load(PTX, 0));
    FAILS(TP_ERROR_INVALID, "tp_module_desc.reserved",
          tp_module_create(context, &(tp_module_desc){sizeof(tp_module_desc), 1, PTX, sizeof PTX}, &module));
    FAILS(TP_ERROR_INVALID, "code is NULL", tp_module_create(context, NULL, &module));
    FAILS(TP_ERROR_INVALID, "compiled first", load(source, sizeof source));
    FAILS(
        TP_ERROR_LIMIT, "1 GiB",
        tp_module_create(context, &(tp_module_desc){sizeof(tp_module_desc), .code = PTX, .bytes = SIZE_MAX}, &module));
    for (size_t nul = 0; nul < 2; nul++) {
        OK(load(PTX, strlen(PTX) + nul));
        assert_int_equal(nvx.module_bytes, sizeof PTX);
    }
    nvx.module_result = VK_ERROR_INITIALIZATION_FAILED;
    FAILS(TP_ERROR_DRIVER, "but Vulkan does not", load(PTX, sizeof PTX));
    fake.extra_kernels = -(int)TP_COUNT(KERNELS);
    FAILS(TP_ERROR_INVALID, "no __global__ function", load(PTX, sizeof PTX));
}

static void an_unknown_kernel_lists_the_known(void **state)
{
    tp_kernel *kernel, *again;
    fake.extra_kernels = 1000;
    tp_module *module = load_ptx();
    FAILS(TP_ERROR_INVALID, "the module has _Z4blurPf, extra_", tp_module_kernel(module, "blur", &kernel));
    assert_non_null(strstr(tp_last_error(), " more"));
    FAILS(TP_ERROR_UNSUPPORTED, "clusters", tp_module_kernel(module, "clustered", &kernel));
    FAILS(TP_ERROR_LIMIT, "5000 bytes", tp_module_kernel(module, "wide", &kernel));
    assert_null(kernel);
    OK(tp_module_kernel(module, "mixed", &kernel));
    OK(tp_module_kernel(module, "mixed", &again));
    assert_ptr_equal(kernel, again);
    assert_int_equal(nvx.functions, TP_KERNEL_COUNT + 2);
    tp_module_destroy(module);
}

/* A launch of "mixed" that is right, for tests to spoil. */
typedef struct subject {
    tp_module *module;
    tp_kernel *kernel;
    tp_image *image;
    tp_buffer *buffer;
    params members;
    tp_arg args[7];
    tp_launch launch;
} subject;

static void subject_init(subject *self)
{
    VkCommandBuffer cmd = nvx.recorder.cmd;
    self->module = load_ptx();
    OK(tp_module_kernel(self->module, "mixed", &self->kernel));
    OK(tp_image_create(context, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RGBA8, 9, 5}, &self->image));
    OK(tp_buffer_create(context, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = BUFFER_BYTES}, &self->buffer));
    OK(tp_image_cmd_acquire(self->image, cmd, 0, NULL));
    OK(tp_buffer_cmd_acquire(self->buffer, cmd, 0, NULL));
    self->members = (params){9, 5, CUDA_POINTER, 1}; /* as they were for a stream */
    const tp_arg args[TP_COUNT(self->args)] = {
        tp_arg_buffer(self->buffer, 16),
        tp_arg_f32(-2),
        tp_arg_texture(self->image),
        tp_arg_bytes(&self->members, sizeof self->members),
        tp_arg_member(offsetof(params, pointer), tp_arg_vk_buffer(tp_buffer_vk(self->buffer), 32)),
        tp_arg_member(offsetof(params, surface), tp_arg_surface(self->image, 0)),
        tp_arg_f64(0.5),
    };
    memcpy(self->args, args, sizeof args);
    self->launch = (tp_launch){sizeof self->launch, {7, 6, 5}, {4, 3, 2}, 512, self->args, TP_COUNT(args)};
}

static void subject_finish(subject *self)
{
    tp_image_destroy(self->image);
    tp_buffer_destroy(self->buffer);
    tp_module_destroy(self->module);
}

static tp_status launch_with(subject *self, int index, tp_arg arg)
{
    tp_arg right = self->args[index];
    self->args[index] = arg;
    tp_status status = tp_kernel_cmd_launch(self->kernel, nvx.recorder.cmd, &self->launch);
    self->args[index] = right;
    return status;
}

static void the_driver_gets_the_queues_own_values(void **state)
{
    subject s;
    subject_init(&s);
    rig_allocations = 0;
    OK(tp_kernel_cmd_launch(s.kernel, nvx.recorder.cmd, &s.launch));
    assert_int_equal(rig_allocations, 0);
    const uint64_t expected[5][4] = {{QUEUE_ADDRESS + 16},
                                     {0xc0000000},
                                     {TEXTURE_HANDLE},
                                     {0x500000009, QUEUE_ADDRESS + 32, SURFACE_HANDLE},
                                     {0x3fe0000000000000}};
    assert_memory_equal(fake.words, expected, sizeof expected);
    assert_memory_equal(&fake.launch.gridDimX, ((uint32_t[]){7, 6, 5, 4, 3, 2, 512}), 7 * sizeof(uint32_t));
    assert_int_equal(fake.launch.paramCount, 5);
    assert_int_equal(s.members.pointer, CUDA_POINTER);

    VkImageView view = tp_image_vk_view(s.image);
    OK(launch_with(&s, 0, tp_arg_vk_surface(view)));
    assert_int_equal(fake.words[0][0], SURFACE_HANDLE);
    OK(launch_with(&s, 0, tp_arg_vk_texture(view, context->launcher.samplers[0])));
    assert_int_equal(fake.words[0][0], TEXTURE_HANDLE);
    OK(launch_with(&s, 0, tp_arg_i64(-3)));
    assert_int_equal(fake.words[0][0], -3);
    subject_finish(&s);
}

static void wrong_shapes_are_refused(void **state)
{
    const struct {
        uint32_t grid[3], block[3], shared;
        tp_status status;
        const char *words;
    } cases[] = {
        {{1, 1}, {1, 1, 1}, 0, TP_ERROR_INVALID, "grid is empty"},
        {{1, 1, 1}, {0, 1, 1}, 0, TP_ERROR_INVALID, "block is empty"},
        {{1u << 31, 1, 1}, {1, 1, 1}, 0, TP_ERROR_LIMIT, "the grid is {2147483648, 1, 1}"},
        {{1, 65536, 1}, {1, 1, 1}, 0, TP_ERROR_LIMIT, "the grid is"},
        {{1, 1, 1}, {1, 1, 65}, 0, TP_ERROR_LIMIT, "the block is"},
        {{1, 1, 1}, {65536, 65536, 1}, 0, TP_ERROR_LIMIT, "the block is"},
        {{1, 1, 1}, {32, 9, 1}, 0, TP_ERROR_LIMIT, "288 threads, and mixed allows 256"},
        {{1, 1, 1}, {1, 1, 1}, TP_MAX_SHARED_BYTES - 1023, TP_ERROR_LIMIT, "1024 bytes of static"},
        {{1, 1, 1}, {1, 1, 1}, UINT32_MAX, TP_ERROR_LIMIT, "shared memory"},
        {{INT32_MAX, 65535, 65535}, {2, 2, 64}, TP_MAX_SHARED_BYTES - 1024, TP_OK, ""},
    };
    subject s;
    subject_init(&s);
    for (size_t i = 0; i < TP_COUNT(cases); i++) {
        memcpy(s.launch.grid, cases[i].grid, sizeof s.launch.grid);
        memcpy(s.launch.block, cases[i].block, sizeof s.launch.block);
        s.launch.shared_bytes = cases[i].shared;
        FAILS(cases[i].status, cases[i].words, tp_kernel_cmd_launch(s.kernel, nvx.recorder.cmd, &s.launch));
    }
    s.launch.reserved = 1;
    FAILS(TP_ERROR_INVALID, "tp_launch.reserved", tp_kernel_cmd_launch(s.kernel, nvx.recorder.cmd, &s.launch));
    assert_int_equal(fake.launches, 1);
    subject_finish(&s);
}

static void wrong_arguments_are_refused(void **state)
{
    const tp_status invalid = TP_ERROR_INVALID;
    const unsigned long long surface = 1;
    subject s;
    subject_init(&s);
    FAILS(invalid, "4 arguments, and mixed takes 5", launch_with(&s, 6, tp_arg_member(0, tp_arg_i32(1))));
    FAILS(invalid, "6 arguments", launch_with(&s, 5, tp_arg_i32(1)));
    FAILS(invalid, "args[1] of mixed: it has 8 bytes, and the kernel takes 4", launch_with(&s, 1, tp_arg_f64(1)));
    FAILS(invalid, "it has 4 bytes, and the kernel takes 8", launch_with(&s, 0, tp_arg_i32(1)));
    FAILS(invalid, "not made by", launch_with(&s, 1, (tp_arg){0}));
    FAILS(invalid, "made from NULL", launch_with(&s, 0, tp_arg_buffer(NULL, 0)));
    FAILS(invalid, "made from NULL", launch_with(&s, 0, tp_arg_vk_texture(tp_image_vk_view(s.image), NULL)));
    FAILS(invalid, "past the buffer", launch_with(&s, 0, tp_arg_buffer(s.buffer, BUFFER_BYTES)));
    FAILS(invalid, "past the buffer", launch_with(&s, 0, tp_arg_vk_buffer(tp_buffer_vk(s.buffer), 1 << 20)));
    tp_image *integers;
    OK(tp_image_create(context, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R32UI, 9, 5}, &integers));
    OK(tp_image_cmd_acquire(integers, nvx.recorder.cmd, 0, NULL));
    FAILS(invalid, "cannot be filtered", launch_with(&s, 2, tp_arg_filtered_texture(integers)));
    tp_image_destroy(integers);
    FAILS(invalid, "no level 1", launch_with(&s, 0, tp_arg_surface(s.image, 1)));
    FAILS(invalid, "args[5] of mixed: a member at offset 17", launch_with(&s, 5, tp_arg_member(17, tp_arg_i64(0))));
    FAILS(invalid, "a member at offset", launch_with(&s, 5, tp_arg_member(SIZE_MAX, tp_arg_i32(0))));
    FAILS(invalid, "args[0] is a member", launch_with(&s, 0, tp_arg_member(0, tp_arg_i64(0))));

    FAILS(invalid, "may be a CUDA pointer, surface", launch_with(&s, 2, tp_arg_bytes(&surface, sizeof surface)));
    FAILS(invalid, "CUDA pointer 0x7f1200000000", launch_with(&s, 0, tp_arg_i64((int64_t)CUDA_POINTER)));
    FAILS(invalid, "args[3] of mixed: it holds the CUDA pointer 0x7f1200000000 at offset 8",
          launch_with(&s, 4, tp_arg_member(0, tp_arg_i32(1))));
    s.launch.args = NULL;
    FAILS(invalid, "args is NULL", tp_kernel_cmd_launch(s.kernel, nvx.recorder.cmd, &s.launch));
    assert_int_equal(fake.launches, 0);
    subject_finish(&s);
}

static void a_texture_needs_code_that_takes_its_sampler(void **state)
{
    struct {
        Elf64_Ehdr header;
        char options[32];
    } cubin = {{ELFMAG, .e_machine = EM_CUDA}, "--set-texmode-raw true"};
    subject s;
    subject_init(&s);
    for (int noted = 0; noted < 2; noted++) {
        tp_module_destroy(s.module);
        OK(tp_module_create(context,
                            &(tp_module_desc){sizeof(tp_module_desc), .code = &cubin,
                                              .bytes = noted ? sizeof cubin : sizeof cubin.header},
                            &s.module));
        OK(tp_module_kernel(s.module, "mixed", &s.kernel));
        FAILS(noted ? TP_OK : TP_ERROR_UNSUPPORTED, noted ? "" : "ignore a texture's sampler",
              launch_with(&s, 0, s.args[0]));
    }
    subject_finish(&s);
}

static void an_object_must_be_on_the_vulkan_side(void **state)
{
    VkCommandBuffer cmd = nvx.recorder.cmd;
    tp_context *other;
    tp_image *foreign;
    tp_frame *frame;
    tp_tensor tensor;
    subject s;
    subject_init(&s);
    OK(tp_buffer_tensor(s.buffer, TP_U8, 2, (int64_t[]){5, 9}, &tensor));
    FAILS(TP_ERROR_STATE, "tp_image_cmd_release gives it", tp_image_write(s.image, &tensor, NULL, NULL));
    FAILS(TP_ERROR_STATE, "on the Vulkan side already", tp_buffer_cmd_acquire(s.buffer, cmd, 0, NULL));
    FAILS(TP_ERROR_INVALID, "no queue family 7", tp_image_cmd_release(s.image, cmd, 7, NULL));
    context->gpu->physical.families[0].queueFlags = VK_QUEUE_TRANSFER_BIT;
    FAILS(TP_ERROR_STATE, "does not support compute", launch_with(&s, 0, s.args[0]));
    context->gpu->physical.families[0].queueFlags = VK_QUEUE_COMPUTE_BIT;

    tp_ring *ring = rig_ring(TP_RING_EVERY, TP_RING_FROM_VULKAN, 1, 0);
    tp_arg in_ring = tp_arg_surface(tp_ring_image(ring, 0, 0), 0);
    FAILS(TP_ERROR_STATE, "crosses with its frame", tp_image_cmd_acquire(tp_ring_image(ring, 0, 0), cmd, 0, NULL));
    OK(tp_ring_vk_begin_write(ring, &frame));
    OK(launch_with(&s, 0, in_ring));
    OK(tp_frame_cancel(frame));
    FAILS(TP_ERROR_STATE, "not open on the Vulkan side", launch_with(&s, 0, in_ring));
    tp_ring_destroy(ring);
    OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_TURNS}, &ring));
    FAILS(TP_ERROR_STATE, "on the Vulkan side", tp_ring_attach_images(ring, &s.image, 1));
    tp_ring_destroy(ring);

    OK(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), TP_DEVICE_CPU, .flags = TP_CONTEXT_LAUNCH},
                         &other));
    OK(tp_image_create(other, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R8, 9, 5}, &foreign));
    FAILS(TP_ERROR_INVALID, "another context", launch_with(&s, 0, tp_arg_surface(foreign, 0)));
    FAILS(TP_ERROR_UNSUPPORTED, "cannot launch", tp_image_cmd_write(foreign, cmd, s.buffer, &tensor, NULL));
    tp_image_destroy(foreign);
    tp_context_destroy(other);

    OK(tp_image_cmd_release(s.image, cmd, 0, NULL));
    FAILS(TP_ERROR_STATE, "on the tensor side already", tp_image_cmd_release(s.image, cmd, 0, NULL));
    FAILS(TP_ERROR_STATE, "args[2] of mixed: the image is on the tensor side", launch_with(&s, 0, s.args[0]));
    OK(tp_buffer_cmd_release(s.buffer, cmd, 0, NULL));
    FAILS(TP_ERROR_STATE, "record tp_buffer_cmd_acquire first", launch_with(&s, 0, s.args[0]));
    OK(tp_image_write(s.image, &tensor, NULL, NULL));
    assert_int_equal(fake.launches, 1);
    subject_finish(&s);
}

static void a_conversion_gets_the_queues_address_and_surface(void **state)
{
    VkCommandBuffer cmd = nvx.recorder.cmd;
    tp_tensor tensor;
    tp_image *plain;
    subject s;
    subject_init(&s);
    OK(tp_buffer_tensor(s.buffer, TP_F32, 3, (int64_t[]){3, 5, 9}, &tensor));
    tensor.data = (char *)tensor.data + 64;
    rig_allocations = 0;
    OK(tp_image_cmd_write(s.image, cmd, s.buffer, &tensor, NULL));
    assert_string_equal(fake.last_name, "tp_write_4_1_4");
    assert_true((uintptr_t)fake.job.plan.data == QUEUE_ADDRESS + 64 && fake.job.target.surface == SURFACE_HANDLE &&
                !fake.job.target.texels);
    tensor.dtype = TP_F16;
    OK(tp_image_cmd_read(s.image, cmd, s.buffer, &tensor, NULL));
    assert_string_equal(fake.last_name, "tp_read_2_1_4");
    assert_int_equal(rig_allocations, 0);

    FAILS(TP_ERROR_LIMIT, "does not fit",
          tp_image_cmd_read(s.image, cmd, s.buffer, &tensor, &(tp_copy){sizeof(tp_copy), .x = 1}));
    OK(tp_image_create(
        context,
        &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RGBA8, 9, 5, .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT},
        &plain));
    OK(tp_image_cmd_acquire(plain, cmd, 0, NULL));
    FAILS(TP_ERROR_INVALID, "lacks VK_IMAGE_USAGE_STORAGE_BIT",
          tp_image_cmd_write(plain, cmd, s.buffer, &tensor, NULL));
    FAILS(TP_ERROR_INVALID, "lacks VK_IMAGE_USAGE_SAMPLED_BIT", launch_with(&s, 2, tp_arg_texture(plain)));
    for (int64_t stride = -BUFFER_BYTES / 4; stride <= BUFFER_BYTES / 4; stride += BUFFER_BYTES / 2) {
        tensor.strides[0] = stride;
        FAILS(TP_ERROR_INVALID, "does not lie within", tp_image_cmd_write(s.image, cmd, s.buffer, &tensor, NULL));
    }
    assert_int_equal(fake.launches, 2);
    tp_image_destroy(plain);
    subject_finish(&s);
}

static void a_pointer_into_a_pool_is_a_plain_argument(void **state)
{
    VkCommandBuffer cmd = nvx.recorder.cmd;
    tp_pool *pool;
    char *block, *freed;
    subject s;
    subject_init(&s);
    OK(tp_pool_create(context, NULL, &pool));
    OK(tp_pool_allocate(pool, 1000, (void **)&block));
    OK(tp_pool_allocate(pool, 1000, (void **)&freed));
    OK(tp_pool_free(pool, freed));
    s.members.pointer = (uintptr_t)block + 8;
    s.args[4] = tp_arg_member(0, tp_arg_i32(9));
    tp_tensor tensor = tp_tensor_cpu(block + 4, TP_F32, 3, (int64_t[]){3, 5, 9});
    FAILS(TP_ERROR_STATE, "args[0] of mixed: the pool is on the tensor side",
          launch_with(&s, 0, tp_arg_pointer(block)));
    FAILS(TP_ERROR_STATE, "args[3] of mixed: the pool is on the tensor side", launch_with(&s, 0, s.args[0]));
    FAILS(TP_ERROR_STATE, "the pool is on the tensor side", tp_image_cmd_write(s.image, cmd, NULL, &tensor, NULL));
    assert_int_equal(fake.launches, 0);

    OK(tp_buffer_cmd_acquire(tp_pool_buffer(pool), cmd, 0, NULL));
    const char *pointers[] = {block, block + 999, block + 1000, NULL};
    rig_allocations = 0;
    for (size_t i = 0; i < TP_COUNT(pointers); i++) {
        OK(launch_with(&s, 0, tp_arg_pointer(pointers[i])));
        assert_true(fake.words[0][0] == (uintptr_t)pointers[i] && fake.words[3][1] == (uintptr_t)block + 8);
    }
    OK(launch_with(&s, 0, tp_arg_bytes((const void *)&block, sizeof block)));
    OK(tp_image_cmd_write(s.image, cmd, NULL, &tensor, NULL));
    assert_ptr_equal(fake.job.plan.data, block + 4);
    assert_int_equal(rig_allocations, 0);

    FAILS(TP_ERROR_INVALID, "no block", launch_with(&s, 0, tp_arg_pointer(block + 1001)));
    FAILS(TP_ERROR_INVALID, "no block", launch_with(&s, 0, tp_arg_pointer(freed)));
    FAILS(TP_ERROR_INVALID, "no block", launch_with(&s, 0, tp_arg_pointer(&tensor)));
    tensor.shape[0] = 6;
    FAILS(TP_ERROR_INVALID, "within one block", tp_image_cmd_read(s.image, cmd, tp_pool_buffer(pool), &tensor, NULL));
    tp_pool_destroy(pool);
    subject_finish(&s);
}

/* What the driver, or the layer above it, gives for vkGetImageViewHandle64NVX. */
static PFN_vkVoidFunction wide_call;

static VKAPI_ATTR uint64_t wide_handle(VkDevice device, const VkImageViewHandleInfoNVX *info)
{
    return info->sampler ? 0xabc00000def : SURFACE_HANDLE;
}

static VKAPI_ATTR PFN_vkVoidFunction find_device_call(VkDevice device, const char *name)
{
    assert_string_equal(name, "vkGetImageViewHandle64NVX");
    return wide_call;
}

static VKAPI_ATTR PFN_vkVoidFunction find_instance_call(VkInstance instance, const char *name)
{
    return (PFN_vkVoidFunction)find_device_call;
}

static tp_status restart_as(int capability, uint32_t revision, PFN_vkVoidFunction call)
{
    tp_gpu *gpu = context->gpu;
    tp_launcher_finish(context);
    gpu->instance.get_proc = find_instance_call;
    gpu->get_wide_handle = NULL;
    context->backend->capability = capability;
    nvx.revision = revision;
    wide_call = call;
    tp_launcher_init(context);
    return tp_context_check_launch(context);
}

static uint64_t texture_that_the_driver_gets(void)
{
    subject s;
    subject_init(&s);
    OK(tp_kernel_cmd_launch(s.kernel, nvx.recorder.cmd, &s.launch));
    subject_finish(&s);
    return fake.words[2][0];
}

static void only_hopper_and_later_need_revision_2(void **state)
{
    FAILS(TP_ERROR_UNSUPPORTED, "needs revision 2 of VK_NVX_binary_import", restart_as(9, 1, NULL));
    OK(restart_as(8, 1, (PFN_vkVoidFunction)wide_handle));
    assert_int_equal(texture_that_the_driver_gets(), 0x30007e);
    assert_false(nvx.module_is_wide);
}

static void a_wide_handle_is_the_drivers_own(void **state)
{
    OK(restart_as(12, 2, (PFN_vkVoidFunction)wide_handle));
    assert_int_equal(texture_that_the_driver_gets(), 0xabc00000def);
    assert_true(nvx.module_is_wide);
}

/* A function of another library than the 32-bit call's, as the driver's is under a layer that knows only that one. */
#define PAST_THE_LAYER ((PFN_vkVoidFunction)_assert_true)

static void assert_images_are_refused(const char *cause)
{
    subject s;
    subject_init(&s);
    VkCommandBuffer cmd = nvx.recorder.cmd;
    VkImageView view = (VkImageView)&s;
    const tp_arg images[] = {tp_arg_surface(s.image, 0), tp_arg_texture(s.image), tp_arg_filtered_texture(s.image),
                             tp_arg_vk_surface(view), tp_arg_vk_texture(view, (VkSampler)&s)};
    s.args[5] = tp_arg_member(offsetof(params, surface), tp_arg_i64(0));
    for (size_t i = 0; i < TP_COUNT(images); i++)
        FAILS(TP_ERROR_UNSUPPORTED, cause, launch_with(&s, 2, images[i]));
    tp_tensor tensor;
    OK(tp_buffer_tensor(s.buffer, TP_F32, 3, (int64_t[]){3, 5, 9}, &tensor));
    FAILS(TP_ERROR_UNSUPPORTED, cause, tp_image_cmd_write(s.image, cmd, s.buffer, &tensor, NULL));
    fake.launches = 0;
    OK(launch_with(&s, 2, tp_arg_buffer(s.buffer, 0)));
    assert_int_equal(fake.launches, 1);
    subject_finish(&s);
}

static void under_an_old_layer_hoppers_handle_is_put_together(void **state)
{
    OK(restart_as(9, 2, PAST_THE_LAYER));
    assert_int_equal(texture_that_the_driver_gets(), TEXTURE_HANDLE);
}

static void under_an_old_layer_a_later_gpu_takes_only_buffers(void **state)
{
    OK(restart_as(10, 2, PAST_THE_LAYER));
    assert_images_are_refused("too old for vkGetImageViewHandle64NVX");
}

static void with_descriptor_heaps_kernels_take_only_buffers(void **state)
{
    const VkPhysicalDeviceVulkan12Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                       .timelineSemaphore = VK_TRUE};
    const VkDeviceCreateInfo info = {.pNext = &features,
                                     .enabledExtensionCount = 1,
                                     .ppEnabledExtensionNames = (const char *[]){"VK_EXT_descriptor_heap"}};
    tp_gpu declared = {0};
    OK(tp_gpu_note_enabled(&declared, &info));
    context->gpu->no_image_handles = declared.no_image_handles;
    assert_images_are_refused("VK_EXT_descriptor_heap");
}

static void a_device_that_cannot_be_created_is_not_approved(void **state)
{
    tp_gpu *gpu = context->gpu;
    tp_vk_requirements wanted;
    bool has_uvm = access("/dev/nvidia-uvm", R_OK | W_OK) == 0;
    OK(tp_physical_requirements(&gpu->instance, &gpu->physical, TP_DEVICE_CUDA, TP_CONTEXT_LAUNCH, &wanted));
    assert_int_equal(wanted.flags & TP_CONTEXT_LAUNCH, has_uvm ? TP_CONTEXT_LAUNCH : 0);
    if (!has_uvm)
        FAILS(TP_ERROR_UNSUPPORTED, "/dev/nvidia-uvm", tp_physical_check_launch(&gpu->instance, &gpu->physical));
}

#define FAKE_TEST(name) cmocka_unit_test_setup_teardown(name, fake_setup, nvx_teardown)

int test_launch(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(without_support_the_reason_is_given_and_rings_work),
        FAKE_TEST(a_module_that_is_cut_anywhere_is_refused),
        FAKE_TEST(what_is_no_module_is_refused),
        FAKE_TEST(an_unknown_kernel_lists_the_known),
        FAKE_TEST(the_driver_gets_the_queues_own_values),
        FAKE_TEST(wrong_shapes_are_refused),
        FAKE_TEST(wrong_arguments_are_refused),
        FAKE_TEST(a_texture_needs_code_that_takes_its_sampler),
        FAKE_TEST(an_object_must_be_on_the_vulkan_side),
        FAKE_TEST(a_conversion_gets_the_queues_address_and_surface),
        FAKE_TEST(a_pointer_into_a_pool_is_a_plain_argument),
        FAKE_TEST(only_hopper_and_later_need_revision_2),
        FAKE_TEST(a_wide_handle_is_the_drivers_own),
        FAKE_TEST(under_an_old_layer_hoppers_handle_is_put_together),
        FAKE_TEST(under_an_old_layer_a_later_gpu_takes_only_buffers),
        FAKE_TEST(with_descriptor_heaps_kernels_take_only_buffers),
        FAKE_TEST(a_device_that_cannot_be_created_is_not_approved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
