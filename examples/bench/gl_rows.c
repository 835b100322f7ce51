/* The baseline: CUDA-OpenGL interop on EGL. Textures are registered once, with the flags that let the driver skip the
 * most, and surface objects are kept from one map to the next. */
#define GL_GLEXT_PROTOTYPES
#include "bench.h"
#include "kernels.h"
#include "scene.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <cuda_gl_interop.h>
#include <stdio.h>

#include "gl_sources.inc" /* the Vulkan rows' shaders, as text */

enum { MOST_BATCH = 8 };

bool gl_init(void)
{
    PFNEGLQUERYDEVICESEXTPROC list = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    PFNEGLQUERYDEVICEATTRIBEXTPROC ask = (PFNEGLQUERYDEVICEATTRIBEXTPROC)eglGetProcAddress("eglQueryDeviceAttribEXT");
    const EGLint core[] = {EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5, EGL_NONE};
    EGLDeviceEXT devices[32];
    EGLint count = 0;
    if (list && ask)
        list(COUNT(devices), devices, &count);
    for (int i = 0; i < count; i++) {
        EGLAttrib cuda_index = -1;
        if (!ask(devices[i], EGL_CUDA_DEVICE_NV, &cuda_index) || cuda_index != 0)
            continue;
        EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
        if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API))
            continue;
        EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, core);
        if (!context || !eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
            continue;
        GLuint no_vertices;
        glCreateVertexArrays(1, &no_vertices);
        glBindVertexArray(no_vertices);
        glClipControl(GL_LOWER_LEFT, GL_ZERO_TO_ONE); /* then both APIs fill memory alike */
        return true;
    }
    fputs("The OpenGL rows are left out: EGL has no context for CUDA device 0.\n", stderr);
    return false;
}

typedef struct gl_way {
    way way;
    bench *b;
    VkExtent2D size;
    gl_path path;
    draw_kind draw;
    const cameras *all;   /* for readback */
    GLuint first_program; /* converts for NO_CUDA, and draws the pattern of a round trip */
    GLuint inputs;        /* for NO_CUDA */
    GLuint program, target, depth, textures[MOST_BATCH], framebuffers[MOST_BATCH];
    cudaGraphicsResource_t resources[MOST_BATCH];
    cudaArray_t arrays[MOST_BATCH];
    cudaSurfaceObject_t surfaces[MOST_BATCH];
    void *linear, *pinned;

    cudaStream_t side_stream; /* of gl_frames_beside */
    cudaEvent_t converted, mapped;
    bool awaits_draw;
} gl_way;

GLuint gl_create_program(GLenum stage, const char *source, const char *fragment)
{
    GLuint program = glCreateProgram();
    for (int i = 0; i < (fragment ? 2 : 1); i++) {
        GLuint shader = glCreateShader(i ? GL_FRAGMENT_SHADER : stage);
        glShaderSource(shader, 1, i ? &fragment : &source, NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
        glDeleteShader(shader);
    }
    GLint linked;
    char log[2048] = "";
    glLinkProgram(program);
    glGetProgramiv(program, GL_LINK_STATUS, &linked);
    glGetProgramInfoLog(program, sizeof log, NULL, log);
    host_check(linked, log, NULL);
    return program;
}

GLuint gl_create_texture(VkExtent2D size, GLenum format)
{
    GLuint texture;
    glCreateTextures(GL_TEXTURE_2D, 1, &texture);
    glTextureStorage2D(texture, 1, format, (GLsizei)size.width, (GLsizei)size.height);
    glTextureParameteri(texture, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    return texture;
}

static tp_stream map_stream(const gl_way *self)
{
    return self->side_stream ? self->side_stream : self->b->stream;
}

static void map(gl_way *self)
{
    CUDA(cudaGraphicsMapResources(self->way.batch, self->resources, map_stream(self)));
    for (int i = 0; i < self->way.batch; i++) {
        struct cudaResourceDesc resource = {cudaResourceTypeArray};
        CUDA(cudaGraphicsSubResourceGetMappedArray(&resource.res.array.array, self->resources[i], 0, 0));
        if (self->path == GL_PATH_SURFACE && resource.res.array.array != self->arrays[i])
            CUDA(cudaCreateSurfaceObject(&self->surfaces[i], &resource));
        self->arrays[i] = resource.res.array.array;
    }
}

static void unmap(gl_way *self)
{
    CUDA(cudaGraphicsUnmapResources(self->way.batch, self->resources, map_stream(self)));
    if (self->path == GL_PATH_COPY_SYNC)
        CUDA(cudaDeviceSynchronize()); /* as the common recipe does */
}

/* Runs the first program, which writes the texture with that many pixels to an invocation. */
static void dispatch_first(gl_way *self, uint32_t pixels)
{
    glUseProgram(self->first_program);
    glBindImageTexture(1, self->textures[0], 0, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
    glDispatchCompute((self->size.width / pixels + 31) / 32, (self->size.height + 7) / 8, 1);
}

static void convert_without_cuda(gl_way *self, int frame)
{
    glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, self->inputs,
                      (GLintptr)inputs_frame_offset(self->b, self->size, frame),
                      (GLsizeiptr)(3 * sizeof(float) * self->size.width * self->size.height));
    dispatch_first(self, 4);
    glMemoryBarrier(GL_TEXTURE_FETCH_BARRIER_BIT);
}

static void upload(gl_way *self, int first_frame)
{
    tp_stream stream = self->b->stream;
    int width = (int)self->size.width, height = (int)self->size.height;
    size_t pitch = 4 * (size_t)width;
    if (self->path != GL_PATH_SURFACE)
        launch_convert(inputs_frame(self->b, self->size, first_frame).data, 0, self->linear, width, height, stream);
    if (self->path == GL_PATH_HOST) {
        CUDA(cudaMemcpyAsync(self->pinned, self->linear, pitch * height, cudaMemcpyDeviceToHost, stream));
        device_sync(self->b);
        glTextureSubImage2D(self->textures[0], 0, 0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE, self->pinned);
        return;
    }
    map(self);
    if (self->path == GL_PATH_COPY_SYNC)
        CUDA(cudaMemcpy2DToArrayAsync(self->arrays[0], 0, 0, self->linear, pitch, pitch, height,
                                      cudaMemcpyDeviceToDevice, stream));
    for (int i = 0; i < self->way.batch && self->path == GL_PATH_SURFACE; i++)
        launch_convert(inputs_frame(self->b, self->size, first_frame + i).data, self->surfaces[i], NULL, width, height,
                       stream);
    unmap(self);
}

static void draw_textures(gl_way *self)
{
    glUseProgram(self->program);
    for (int i = 0; i < self->way.batch; i++) {
        glBindTextureUnit(0, self->textures[i]);
        if (self->draw == DRAW_FRAGMENT) {
            glDrawArrays(GL_TRIANGLES, 0, 3);
        } else {
            glBindImageTexture(1, self->target, 0, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
            glDispatchCompute((self->size.width + DRAW_COLUMNS - 1) / DRAW_COLUMNS,
                              (self->size.height + DRAW_ROWS - 1) / DRAW_ROWS, 1);
            glMemoryBarrier(GL_SHADER_IMAGE_ACCESS_BARRIER_BIT);
        }
    }
    glFlush();
}

static void run_frames(way *subject, int first_frame)
{
    gl_way *self = (gl_way *)subject;
    (self->path == GL_PATH_NO_CUDA ? convert_without_cuda : upload)(self, first_frame);
    draw_textures(self);
}

static void convert_beside(way *subject, int frame)
{
    gl_way *self = (gl_way *)subject;
    CUDA(cudaStreamWaitEvent(self->b->stream, self->mapped, 0));
    launch_convert(inputs_frame(self->b, self->size, frame).data, self->surfaces[0], NULL, (int)self->size.width,
                   (int)self->size.height, self->b->stream);
    CUDA(cudaEventRecord(self->converted, self->b->stream));
    self->awaits_draw = true;
}

static void draw_if_converted(way *subject)
{
    gl_way *self = (gl_way *)subject;
    if (!self->awaits_draw || cudaEventQuery(self->converted) != cudaSuccess)
        return;
    unmap(self);
    draw_textures(self);
    map(self);
    CUDA(cudaEventRecord(self->mapped, self->side_stream));
    self->awaits_draw = false;
}

static void run_roundtrip(way *subject, int first_frame)
{
    gl_way *self = (gl_way *)subject;
    glProgramUniform1ui(self->first_program, 0, (GLuint)first_frame);
    dispatch_first(self, 1);
    map(self);
    launch_blurs(self->surfaces[0], self->linear, (int)self->size.width, (int)self->size.height, self->b->stream);
    unmap(self);
    draw_textures(self);
}

static void run_readback(way *subject, int first_frame)
{
    gl_way *self = (gl_way *)subject;
    scene world = scene_lay_out(self->all->count, self->all->tile);
    size_t pitch = 4 * (size_t)self->size.width;
    glUseProgram(self->program);
    for (int i = 0; i < subject->batch; i++) {
        glBindFramebuffer(GL_FRAMEBUFFER, self->framebuffers[i]);
        glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
        for (uint32_t camera = 0; camera < world.cameras; camera++) {
            float view[4];
            VkRect2D tile = scene_view(&world, camera, cameras_time(first_frame + i), view);
            glViewport(tile.offset.x, tile.offset.y, (GLsizei)tile.extent.width, (GLsizei)tile.extent.height);
            glUniform4fv(0, 1, view);
            glDrawArraysInstanced(GL_TRIANGLES, 0, SCENE_BOX_VERTICES, SCENE_OBJECTS);
        }
    }
    map(self);
    if (self->path == GL_PATH_COPY_SYNC)
        CUDA(cudaMemcpy2DFromArrayAsync(self->linear, pitch, self->arrays[0], 0, 0, pitch, self->size.height,
                                        cudaMemcpyDeviceToDevice, self->b->stream));
    for (int i = 0; i < subject->batch; i++)
        launch_untile(self->surfaces[i], self->linear, &self->all->batch, (int)world.columns, self->b->stream);
    unmap(self);
}

static void drain(way *subject)
{
    gl_way *self = (gl_way *)subject;
    if (self->all || self->awaits_draw)
        device_sync(self->b);
    draw_if_converted(subject);
    if (!self->all)
        glFinish();
}

static bool check(way *subject, int last_frame)
{
    gl_way *self = (gl_way *)subject;
    if (self->all)
        return glGetError() == GL_NO_ERROR && cameras_match(self->b, self->all);
    glMemoryBarrier(GL_TEXTURE_UPDATE_BARRIER_BIT);
    glGetTextureImage(self->target, 0, GL_RGBA, GL_UNSIGNED_BYTE, (GLsizei)(4 * self->size.width * self->size.height),
                      self->pinned);
    return glGetError() == GL_NO_ERROR &&
           (subject->run == run_roundtrip ? roundtrip_matches(self->size, last_frame, self->pinned)
                                          : inputs_frame_matches(self->b, self->size, last_frame, self->pinned));
}

static void destroy(way *subject)
{
    gl_way *self = (gl_way *)subject;
    if (self->side_stream) {
        unmap(self);
        CUDA(cudaStreamSynchronize(self->side_stream));
        CUDA(cudaStreamDestroy(self->side_stream));
        CUDA(cudaEventDestroy(self->converted));
        CUDA(cudaEventDestroy(self->mapped));
    }
    for (int i = 0; i < subject->batch && self->resources[i]; i++) {
        if (self->surfaces[i])
            CUDA(cudaDestroySurfaceObject(self->surfaces[i]));
        CUDA(cudaGraphicsUnregisterResource(self->resources[i]));
    }
    glDisable(GL_DEPTH_TEST);
    glDeleteFramebuffers(MOST_BATCH, self->framebuffers);
    glDeleteTextures(MOST_BATCH, self->textures);
    glDeleteTextures(2, (GLuint[]){self->target, self->depth});
    glDeleteProgram(self->program);
    glDeleteProgram(self->first_program);
    glDeleteBuffers(1, &self->inputs);
    CUDA(cudaFree(self->linear));
    CUDA(cudaFreeHost(self->pinned));
    compute_free(TP_DEVICE_CPU, self);
}

static gl_way *create(gl_way plan, unsigned map_flags)
{
    gl_way *self = compute_alloc(TP_DEVICE_CPU, sizeof *self);
    size_t bytes = (size_t)4 * plan.size.width * plan.size.height;
    *self = plan;
    CUDA(cudaMalloc(&self->linear, bytes));
    CUDA(cudaMallocHost(&self->pinned, bytes));
    glCreateFramebuffers(MOST_BATCH, self->framebuffers);
    glViewport(0, 0, (GLsizei)plan.size.width, (GLsizei)plan.size.height);
    for (int i = 0; i < plan.way.batch; i++) {
        self->textures[i] = gl_create_texture(plan.size, GL_RGBA8);
        if (plan.path == GL_PATH_HOST || plan.path == GL_PATH_NO_CUDA)
            continue;
        CUDA(cudaGraphicsGLRegisterImage(&self->resources[i], self->textures[i], GL_TEXTURE_2D,
                                         plan.path == GL_PATH_SURFACE ? cudaGraphicsRegisterFlagsSurfaceLoadStore : 0));
        CUDA(cudaGraphicsResourceSetMapFlags(self->resources[i], map_flags));
    }
    return self;
}

static void create_target(gl_way *self)
{
    self->program = self->draw == DRAW_FRAGMENT ? gl_create_program(GL_VERTEX_SHADER, draw_vert, draw_frag)
                                                : gl_create_program(GL_COMPUTE_SHADER, draw_comp, NULL);
    self->target = gl_create_texture(self->size, GL_RGBA8);
    glNamedFramebufferTexture(self->framebuffers[0], GL_COLOR_ATTACHMENT0, self->target, 0);
    glBindFramebuffer(GL_FRAMEBUFFER, self->framebuffers[0]);
}

static void copy_inputs(gl_way *self)
{
    size_t bytes = inputs_bytes(self->b);
    void *values = compute_alloc(TP_DEVICE_CPU, bytes);
    compute_copy(TP_DEVICE_CUDA, values, self->b->inputs, bytes);
    glCreateBuffers(1, &self->inputs);
    glNamedBufferStorage(self->inputs, (GLsizeiptr)bytes, values, 0);
    compute_free(TP_DEVICE_CPU, values);
}

way *gl_frames(bench *b, VkExtent2D size, gl_path path, int batch, draw_kind draw)
{
    gl_way *self = create((gl_way){{batch, run_frames, drain, check, destroy}, b, size, path, draw},
                          cudaGraphicsMapFlagsWriteDiscard);
    create_target(self);
    if (path == GL_PATH_NO_CUDA) {
        self->first_program = gl_create_program(GL_COMPUTE_SHADER, convert_comp, NULL);
        copy_inputs(self);
    }
    return &self->way;
}

way *gl_frames_beside(bench *b, VkExtent2D size)
{
    gl_way *self = (gl_way *)gl_frames(b, size, GL_PATH_SURFACE, 1, DRAW_COMPUTE);
    self->way.run = convert_beside;
    self->way.poll = draw_if_converted;
    CUDA(cudaStreamCreateWithFlags(&self->side_stream, cudaStreamNonBlocking));
    CUDA(cudaEventCreateWithFlags(&self->converted, cudaEventDisableTiming));
    CUDA(cudaEventCreateWithFlags(&self->mapped, cudaEventDisableTiming));
    map(self);
    CUDA(cudaEventRecord(self->mapped, self->side_stream));
    return &self->way;
}

way *gl_roundtrip(bench *b, VkExtent2D size)
{
    gl_way *self =
        create((gl_way){{1, run_roundtrip, drain, check, destroy}, b, size, GL_PATH_SURFACE}, cudaGraphicsMapFlagsNone);
    create_target(self);
    self->first_program = gl_create_program(GL_COMPUTE_SHADER, pattern_comp, NULL);
    return &self->way;
}

way *gl_readback(bench *b, const cameras *all, gl_path path, int batch)
{
    gl_way *self = create((gl_way){{batch, run_readback, drain, check, destroy}, b, all->atlas, path, .all = all},
                          cudaGraphicsMapFlagsReadOnly);
    self->program = gl_create_program(GL_VERTEX_SHADER, scene_vert, scene_frag);
    self->depth = gl_create_texture(all->atlas, GL_DEPTH_COMPONENT32F);
    for (int i = 0; i < batch; i++) {
        glNamedFramebufferTexture(self->framebuffers[i], GL_COLOR_ATTACHMENT0, self->textures[i], 0);
        glNamedFramebufferTexture(self->framebuffers[i], GL_DEPTH_ATTACHMENT, self->depth, 0);
    }
    glEnable(GL_DEPTH_TEST);
    return &self->way;
}
