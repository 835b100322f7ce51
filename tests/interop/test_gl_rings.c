/* The GL side's order, state, contexts and failures. A numbered frame is R32UI, with its number in every texel. */
#include "interop/share/share.h"

#include "gl_rig.h"
#include "usage.h"

static uint32_t words[TEXELS];

static tp_size size_of(const tp_frame *frame)
{
    tp_image_desc desc = {sizeof desc};
    OK(tp_image_get_desc(tp_frame_image(frame, 0), &desc));
    return (tp_size){desc.width, desc.height};
}

/* 0 if the words differ. */
static uint32_t common_word(size_t count)
{
    return memcmp(words, words + 1, sizeof *words * (count - 1)) == 0 ? words[0] : 0;
}

static void write_from_tensor(tp_ring *ring, uint32_t number, uint32_t delay_us)
{
    tp_frame *frame;
    OK(tp_ring_begin_write(ring, stream, &frame));
    tp_tensor tensor = scratch_tensor(TP_U32, 2, (int64_t[]){size_of(frame).height, size_of(frame).width});
    side->delay(stream, delay_us);
    side->fill(stream, scratch, TEXELS, number);
    OK(tp_image_write(tp_frame_image(frame, 0), &tensor, NULL, stream));
    OK(tp_frame_end(frame));
}

static uint32_t read_to_tensor(tp_ring *ring, uint32_t width)
{
    tp_frame *frame;
    OK(tp_ring_begin_read(ring, stream, &frame));
    tp_size size = size_of(frame);
    assert_int_equal(size.width, width);
    tp_tensor tensor = scratch_tensor(TP_U32, 2, (int64_t[]){size.height, size.width});
    OK(tp_image_read(tp_frame_image(frame, 0), &tensor, NULL, stream));
    OK(tp_frame_end(frame));
    scratch_fetch(words, sizeof words);
    return common_word((size_t)size.width * size.height);
}

static void clear(const tp_frame *frame, uint32_t number)
{
    glClearNamedFramebufferuiv(tp_frame_gl_framebuffer(frame), GL_COLOR, 0, (GLuint[4]){number});
}

static tp_status write_from_gl(tp_ring *ring, uint32_t number)
{
    tp_frame *frame;
    TP_TRY(tp_ring_gl_begin_write(ring, &frame));
    clear(frame, number);
    return tp_frame_end(frame);
}

static uint32_t read_with_gl(tp_ring *ring)
{
    tp_frame *frame;
    OK(tp_ring_gl_begin_read(ring, &frame));
    size_t count = (size_t)size_of(frame).width * size_of(frame).height;
    glGetTextureImage(tp_frame_gl_texture(frame, 0), 0, GL_RED_INTEGER, GL_UNSIGNED_INT, sizeof words, words);
    OK(tp_frame_end(frame));
    return common_word(count);
}

static tp_status resize(tp_ring *ring, uint32_t width)
{
    tp_image_desc image = {sizeof image, TP_FORMAT_R32UI, width, 5};
    return tp_ring_resize(ring, &(tp_resize){sizeof(tp_resize), .images = {&image}});
}

static void gl_waits_for_a_slow_writer(void **state)
{
    for (uint32_t depth = 1; depth <= 3; depth += 2) {
        tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_TO_GL, depth, TP_FORMAT_R32UI);
        for (uint32_t number = 1; number < 30; number += depth) {
            for (uint32_t i = 0; i < depth; i++)
                write_from_tensor(ring, number + i, 3000);
            for (uint32_t i = 0; i < depth; i++)
                assert_int_equal(read_with_gl(ring), number + i);
        }
        GIVES(TP_EMPTY, tp_ring_gl_begin_read(ring, &(tp_frame *){0}));
        tp_ring_destroy(ring);
    }
}

/* GL must not draw over a frame before the stream has read it. If it imports, its thread does not wait for that. */
static void gl_waits_for_a_slow_reader(void **state)
{
    enum { FRAMES = 8 };
    tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 2, TP_FORMAT_R32UI);
    tp_timeline *gate;
    uint64_t opened;
    OK(tp_timeline_create(context, &gate));
    for (uint32_t number = 1; number <= 2; number++) {
        OK(write_from_gl(ring, number));
        assert_int_equal(read_to_tensor(ring, WIDTH), number);
    }
    side->delay(stream, imports ? 1500000 : 100000);
    OK(tp_timeline_signal(gate, 1, stream));
    for (uint32_t i = 0; i < FRAMES; i++) {
        tp_frame *frame;
        tp_tensor tensor = scratch_tensor(TP_U32, 2, (int64_t[]){HEIGHT, WIDTH});
        tensor.data = scratch + (size_t)i * TEXELS;
        OK(write_from_gl(ring, 100 + i));
        OK(tp_ring_begin_read(ring, stream, &frame));
        OK(tp_image_read(tp_frame_image(frame, 0), &tensor, NULL, stream));
        OK(tp_frame_end(frame));
    }
    OK(tp_timeline_value(gate, &opened));
    assert_int_equal(opened, !imports);
    side->stream_finish(stream);
    for (uint32_t i = 0; i < FRAMES; i++) {
        side->copy(words, scratch + (size_t)i * TEXELS, sizeof words);
        assert_int_equal(common_word(TEXELS), 100 + i);
    }
    tp_timeline_destroy(gate);
    tp_ring_destroy(ring);
}

/* GL's part is a shader's stores, with no glMemoryBarrier. */
static void both_sides_change_a_buffer_in_turns(void **state)
{
    tp_ring *ring = gl_ring(TP_RING_TURNS, 0, 0, 0);
    tp_frame *frame;
    tp_tensor tensor;
    uint32_t expected = 0;
    OK(tp_ring_add_buffer(ring, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = sizeof words}));
    OK(tp_buffer_tensor(tp_ring_buffer(ring, 0, 0), TP_U32, 1, (int64_t[]){TEXELS}, &tensor));
    opengl_program("layout(local_size_x = 1) in; layout(binding = 0) buffer all { uint words[]; };"
                   "void main() { words[gl_GlobalInvocationID.x] *= 3; }",
                   NULL);
    for (int turn = 0; turn < 50; turn++) {
        OK(tp_ring_begin_write(ring, stream, &frame));
        if (!turn)
            side->fill(stream, tensor.data, TEXELS, 0);
        side->increment(stream, tensor.data, TEXELS);
        OK(tp_frame_end(frame));
        OK((turn % 2 ? tp_ring_gl_begin_read : tp_ring_gl_begin_write)(ring, &frame));
        assert_int_equal(tp_frame_gl_framebuffer(frame), 0);
        glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, tp_frame_gl_buffer(frame, 0));
        glDispatchCompute(TEXELS, 1, 1);
        OK(tp_frame_end(frame));
        expected = 3 * (expected + 1);
    }
    OK(tp_ring_begin_read(ring, stream, &frame));
    side->stream_finish(stream);
    side->copy(words, tensor.data, sizeof words);
    assert_int_equal(common_word(TEXELS), expected);
    tp_ring_destroy(ring);
}

static void a_latest_ring_gives_the_newest_frame_either_way(void **state)
{
    tp_ring *to = gl_ring(TP_RING_LATEST, TP_RING_TO_GL, 0, TP_FORMAT_R32UI);
    tp_ring *from = gl_ring(TP_RING_LATEST, TP_RING_FROM_GL, 0, TP_FORMAT_R32UI);
    for (uint32_t number = 1; number <= 21; number++) {
        write_from_tensor(to, number, 0);
        side->stream_finish(stream);
        OK(write_from_gl(from, number));
        if (number % 3 == 0)
            assert_true(read_with_gl(to) == number && read_with_gl(to) == number);
        OK(tp_ring_wait(from, 10000));
        assert_int_equal(read_to_tensor(from, WIDTH), number);
    }
    tp_ring_destroy(to);
    tp_ring_destroy(from);
}

static void a_resize_replaces_gls_objects(void **state)
{
    tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 2, TP_FORMAT_R32UI);
    OK(write_from_gl(ring, 1));
    for (uint32_t number = 2; number < 12; number++) {
        opengl_make_current(NULL);
        OK(resize(ring, 10 * number));
        opengl_make_current(gl_context);
        OK(write_from_gl(ring, number));
        assert_int_equal(read_to_tensor(ring, number == 2 ? WIDTH : 10 * (number - 1)), number - 1);
        assert_int_equal(opengl_count_objects(), 1 + 2 * 2);
    }
    tp_ring_destroy(ring);
    ring = gl_ring(TP_RING_EVERY, TP_RING_TO_GL, 2, TP_FORMAT_R32UI);
    for (uint32_t number = 1; number < 6; number++) {
        OK(resize(ring, 10 * number));
        write_from_tensor(ring, number, 0);
        assert_int_equal(read_with_gl(ring), number);
    }
    tp_ring_destroy(ring);
}

static void a_depth_image_that_missed_a_resize_is_refused(void **state)
{
    tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 2, TP_FORMAT_R32UI);
    tp_image_desc depth = {sizeof depth, TP_FORMAT_D32F, WIDTH, HEIGHT};
    tp_frame *frame;
    OK(tp_ring_add_image(ring, &depth));
    OK(resize(ring, WIDTH + 1));
    for (int i = 0; i < 3; i++)
        FAILS(TP_ERROR_INVALID, "GL would draw only part", tp_ring_gl_begin_write(ring, &frame));
    depth.width++;
    OK(tp_ring_resize(ring, &(tp_resize){sizeof(tp_resize), .images = {NULL, &depth}}));
    OK(write_from_gl(ring, 1));
    assert_int_equal(read_to_tensor(ring, WIDTH + 1), 1);
    tp_ring_destroy(ring);
}

static void a_cancelled_frame_is_not_handed_over(void **state)
{
    for (tp_ring_mode mode = TP_RING_EVERY; mode <= TP_RING_TURNS; mode++) {
        tp_ring *ring = gl_ring(mode, TP_RING_FROM_GL, 0, TP_FORMAT_R32UI);
        tp_frame *frame;
        for (uint32_t number = 1; number < 6; number++) {
            OK(tp_ring_gl_begin_write(ring, &frame));
            clear(frame, 999);
            OK(tp_frame_cancel(frame));
            assert_int_equal(tp_frame_gl_texture(frame, 0), 0);
            glFinish();
            if (mode == TP_RING_LATEST && number > 1)
                assert_int_equal(read_to_tensor(ring, WIDTH), number - 1);
            else
                GIVES(TP_EMPTY, tp_ring_begin_read(ring, stream, &frame));
            OK(write_from_gl(ring, number));
            OK(mode == TP_RING_TURNS ? TP_OK : tp_ring_wait(ring, 10000));
            assert_int_equal(read_to_tensor(ring, WIDTH), number);
        }
        OK(tp_ring_gl_begin_write(ring, &frame));
        tp_ring_destroy(ring);
    }
}

static void gls_state_is_left_as_it_was_and_changes_nothing(void **state)
{
    static const GLint stores[][2] = {{GL_PACK_ALIGNMENT, 8},     {GL_PACK_ROW_LENGTH, 99},   {GL_PACK_SKIP_PIXELS, 2},
                                      {GL_PACK_SKIP_ROWS, 3},     {GL_PACK_SWAP_BYTES, 1},    {GL_UNPACK_ALIGNMENT, 8},
                                      {GL_UNPACK_ROW_LENGTH, 98}, {GL_UNPACK_SKIP_PIXELS, 5}, {GL_UNPACK_SKIP_ROWS, 6},
                                      {GL_UNPACK_SWAP_BYTES, 1}};
    static const GLenum bindings[] = {GL_PIXEL_PACK_BUFFER_BINDING, GL_PIXEL_UNPACK_BUFFER_BINDING,
                                      GL_ARRAY_BUFFER_BINDING,      GL_TEXTURE_BINDING_2D,
                                      GL_DRAW_FRAMEBUFFER_BINDING,  GL_READ_FRAMEBUFFER_BINDING};
    static const GLenum errors[] = {GL_INVALID_ENUM, GL_INVALID_VALUE, GL_INVALID_OPERATION};
    GLuint buffer, texture, framebuffer;
    glCreateBuffers(1, &buffer);
    glCreateTextures(GL_TEXTURE_2D, 1, &texture);
    glCreateFramebuffers(1, &framebuffer);
    glBindBuffer(GL_PIXEL_PACK_BUFFER, buffer);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBindTexture(GL_TEXTURE_2D, texture);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    for (size_t i = 0; i < TP_COUNT(stores); i++)
        glPixelStorei((GLenum)stores[i][0], stores[i][1]);

    for (uint32_t round = 0; round < TP_COUNT(errors); round++) {
        tp_frame *frame;
        round == 0 ? glEnable(1) : round == 1 ? glLineWidth(-1) : glBindTextureUnit(1, 12345);
        tp_ring *ring = gl_ring(TP_RING_TURNS, 0, 0, TP_FORMAT_R32UI);
        OK(tp_ring_add_buffer(ring, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 7}));
        write_from_tensor(ring, 0x01020304, 0);
        OK(tp_ring_gl_begin_read(ring, &frame));
        OK(tp_frame_end(frame));
        assert_int_equal(read_to_tensor(ring, WIDTH), 0x01020304);
        OK(write_from_gl(ring, 0x05060708));
        assert_int_equal(read_to_tensor(ring, WIDTH), 0x05060708);
        tp_ring_destroy(ring);
        assert_int_equal(glGetError(), errors[round]);
    }
    GLint value;
    for (size_t i = 0; i < TP_COUNT(stores); i++) {
        glGetIntegerv((GLenum)stores[i][0], &value);
        assert_int_equal(value, stores[i][1]);
    }
    for (size_t i = 0; i < TP_COUNT(bindings); i++) {
        glGetIntegerv(bindings[i], &value);
        assert_int_equal(value, i < 3 ? buffer : i == 3 ? texture : framebuffer);
    }
    glDeleteBuffers(1, &buffer);
    glDeleteTextures(1, &texture);
    glDeleteFramebuffers(1, &framebuffer);
}

static void mesas_inverted_packing_flips_nothing(void **state)
{
    tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 0, TP_FORMAT_R32UI);
    tp_frame *frame;
    glPixelStorei(GL_PACK_INVERT_MESA, GL_TRUE);
    glGetError(); /* NVIDIA's GL has no such state */
    OK(tp_ring_gl_begin_write(ring, &frame));
    clear(frame, 1);
    glClearTexSubImage(tp_frame_gl_texture(frame, 0), 0, 0, 0, 0, 1, 1, 1, GL_RED_INTEGER, GL_UNSIGNED_INT,
                       &(GLuint){2});
    OK(tp_frame_end(frame));
    read_to_tensor(ring, WIDTH);
    assert_int_equal(words[0], 2);
    tp_ring_destroy(ring);
}

static void the_rings_context_must_be_current(void **state)
{
    tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 0, TP_FORMAT_R32UI), *none;
    tp_frame *frame, *second;
    OK(tp_ring_gl_begin_write(ring, &frame));
    clear(frame, 5);
    opengl_make_current(NULL);
    FAILS(TP_ERROR_STATE, "no OpenGL context is current", tp_gl_ring_create(context, NULL, NULL, &none));
    FAILS(TP_ERROR_STATE, "no OpenGL context is current", tp_ring_gl_begin_write(ring, &second));
    FAILS(TP_ERROR_STATE, "no OpenGL context is current", tp_frame_end(frame));
    void *other = opengl_create(true);
    FAILS(TP_ERROR_STATE, "another OpenGL context", tp_ring_gl_begin_write(ring, &second));
    FAILS(TP_ERROR_STATE, "another OpenGL context", tp_frame_end(frame));
    opengl_make_current(gl_context);
    OK(tp_frame_end(frame));
    opengl_make_current(other);
    assert_int_equal(read_to_tensor(ring, WIDTH), 5);

    /* Destroyed in the wrong context, it deletes nothing there. The next ring in its own deletes its objects. */
    tp_ring *bystander = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 0, TP_FORMAT_R32UI);
    OK(write_from_gl(bystander, 1));
    tp_ring_destroy(ring);
    assert_int_equal(opengl_count_objects(), 3);
    opengl_make_current(gl_context);
    assert_int_equal(opengl_count_objects(), 3);
    tp_ring_destroy(gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 0, 0));
    assert_int_equal(opengl_count_objects(), 0);

    /* A ring outlives its context. The next one may get the same handle, and has objects of the same names. */
    opengl_destroy(other);
    other = opengl_create(true);
    ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 0, TP_FORMAT_R32UI);
    OK(write_from_gl(ring, 2));
    FAILS(TP_ERROR_STATE, "another OpenGL context", write_from_gl(bystander, 3));
    tp_ring_destroy(bystander);
    OK(write_from_gl(ring, 4));
    assert_int_equal(read_to_tensor(ring, WIDTH), 2);
    assert_int_equal(read_to_tensor(ring, WIDTH), 4);
    tp_ring_destroy(ring);
    opengl_destroy(other);
    opengl_make_current(gl_context);
}

static tp_gl_function find_nothing(const char *name)
{
    return NULL;
}

static void misuse_is_refused_with_its_cause(void **state)
{
    tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 1, 0), *plain;
    tp_frame *frame;
    tp_image *image;
    tp_image_desc desc = {sizeof desc, TP_FORMAT_BGRA8, 4, 4};
    FAILS(TP_ERROR_INVALID, "unknown bits", tp_gl_ring_create(context, NULL, &(tp_gl_desc){sizeof gl_desc, 2}, &plain));
    FAILS(TP_ERROR_UNSUPPORTED, "does not find glGetString",
          tp_gl_ring_create(context, NULL, &(tp_gl_desc){sizeof gl_desc, 0, find_nothing}, &plain));
    FAILS(TP_ERROR_STATE, "frames are empty", tp_ring_gl_begin_write(ring, &frame));
    FAILS(TP_ERROR_UNSUPPORTED, "no texture of format BGRA8", tp_ring_add_image(ring, &desc));
    desc = (tp_image_desc){sizeof desc, TP_FORMAT_R32UI, WIDTH, HEIGHT, .flags = TP_IMAGE_LINEAR};
    FAILS(TP_ERROR_UNSUPPORTED, "cannot be linear", tp_ring_add_image(ring, &desc));
    desc = (tp_image_desc){sizeof desc, TP_FORMAT_R32UI, WIDTH, HEIGHT, .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
    OK(tp_image_create(context, &desc, &image));
    FAILS(TP_ERROR_INVALID, "needs the usage", tp_ring_attach_images(ring, &image, 1));
    tp_image_destroy(image);
    desc.usage = TP_DEFAULT_IMAGE_USAGE | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    OK(tp_image_create(context, &desc, &image));
    OK(tp_ring_attach_images(ring, &image, 1));
    tp_image_destroy(image);

    FAILS(TP_ERROR_STATE, "no Vulkan side", tp_ring_vk_set_queue_family(ring, 0));
    FAILS(TP_ERROR_STATE, "no Vulkan side", tp_ring_vk_begin_write(ring, &frame));
    FAILS(TP_ERROR_STATE, "OpenGL side cannot read this ring, which goes from OpenGL",
          tp_ring_gl_begin_read(ring, &frame));
    OK(tp_ring_gl_begin_write(ring, &frame));
    FAILS(TP_ERROR_STATE, "open on the OpenGL side", tp_frame_vk_submitted(frame));
    assert_true(!tp_frame_gl_texture(frame, 1) && !tp_frame_gl_texture(frame, 99) && !tp_frame_gl_buffer(frame, 0));
    clear(frame, 8);
    OK(tp_frame_end(frame));
    GIVES(TP_FULL, tp_ring_gl_begin_write(ring, &frame));
    assert_int_equal(read_to_tensor(ring, WIDTH), 8);
    tp_ring_destroy(ring);
    OK(tp_ring_create(context, NULL, &plain));
    FAILS(TP_ERROR_STATE, "no OpenGL side", tp_ring_gl_begin_read(plain, &frame));
    assert_false(tp_ring_gl_copies(plain));
    tp_ring_destroy(plain);
}

/* Each of these calls can be made to do nothing, and to leave GL_OUT_OF_MEMORY. */
static int calls_until_failure;
static GLenum made_up_error;

static GLenum get_error(void)
{
    GLenum error = made_up_error;
    made_up_error = 0;
    return error ? error : glGetError();
}

#define FAILING(name, parameters, arguments)                                                                           \
    static void failing_##name parameters                                                                              \
    {                                                                                                                  \
        if (calls_until_failure-- == 0)                                                                                \
            made_up_error = GL_OUT_OF_MEMORY;                                                                          \
        else                                                                                                           \
            ((__typeof__(&(name)))opengl_get_proc(#name)) arguments; /* NOLINT(bugprone-macro-parentheses) */          \
    }
FAILING(glImportMemoryFdEXT, (GLuint a, GLuint64 b, GLenum c, GLint d), (a, b, c, d))
FAILING(glImportSemaphoreFdEXT, (GLuint a, GLenum b, GLint c), (a, b, c))
FAILING(glTextureStorage2D, (GLuint a, GLsizei b, GLenum c, GLsizei d, GLsizei e), (a, b, c, d, e))
FAILING(glNamedBufferStorage, (GLuint a, GLsizeiptr b, const void *c, GLbitfield d), (a, b, c, d))
FAILING(glNamedFramebufferTexture, (GLuint a, GLenum b, GLuint c, GLint d), (a, b, c, d))

static tp_gl_function get_failing_proc(const char *name)
{
#define IS(function) strcmp(name, #function) == 0 ? (tp_gl_function)failing_##function
    return IS(glImportMemoryFdEXT)
        : IS(glImportSemaphoreFdEXT)
        : IS(glTextureStorage2D)
        : IS(glNamedBufferStorage)
        : IS(glNamedFramebufferTexture)
        : strcmp(name, "glGetError") == 0
               ? (tp_gl_function)get_error
               : opengl_get_proc(name);
}

static void a_begin_that_gl_fails_can_be_tried_again(void **state)
{
    gl_desc.get_proc = get_failing_proc;
    int fds = 0;
    for (int call = -1; call < (imports ? 4 : 3); call++) {
        tp_ring *ring = gl_ring(TP_RING_EVERY, TP_RING_FROM_GL, 1, TP_FORMAT_R32UI);
        OK(tp_ring_add_buffer(ring, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 64}));
        calls_until_failure = call;
        if (call >= 0)
            FAILS(TP_ERROR_MEMORY, "for lack of memory", write_from_gl(ring, 6));
        OK(write_from_gl(ring, 7));
        assert_int_equal(read_to_tensor(ring, WIDTH), 7);
        tp_ring_destroy(ring);
        glFinish();
        fds = call < 0 ? count_fds() : fds;
        assert_int_equal(count_fds(), fds);
    }
    gl_desc.get_proc = NULL;
}

int test_gl_rings(void)
{
    const struct CMUnitTest tests[] = {
        GL_TEST(gl_waits_for_a_slow_writer),           GL_TEST(gl_waits_for_a_slow_reader),
        GL_TEST(both_sides_change_a_buffer_in_turns),  GL_TEST(a_latest_ring_gives_the_newest_frame_either_way),
        GL_TEST(a_resize_replaces_gls_objects),        GL_TEST(a_depth_image_that_missed_a_resize_is_refused),
        GL_TEST(a_cancelled_frame_is_not_handed_over), GL_TEST(gls_state_is_left_as_it_was_and_changes_nothing),
        GL_TEST(mesas_inverted_packing_flips_nothing), GL_TEST(the_rings_context_must_be_current),
        GL_TEST(misuse_is_refused_with_its_cause),     GL_TEST(a_begin_that_gl_fails_can_be_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
