/* OpenGL as a side of a ring, in the place of Vulkan. docs/renderers/from-opengl.md is the guide; frame.h has the
 * tensor side.
 *
 * GL imports the ring's memory and timelines, so nothing is copied and nothing waits on the host. Where GL cannot
 * import, as on llvmpipe or on another GPU than CUDA's, the same calls copy through the host, and log that once.
 *
 * The library links no GL. It needs a desktop context on EGL or GLX, core or compatibility, with
 * GL_ARB_direct_state_access and GL_KHR_debug, which are part of OpenGL 4.5. It leaves the context's bindings, pixel
 * store and error flag as it found them.
 *
 * Row 0 of an image is GL's bottom row. Copy with TP_COPY_FLIP_Y for an upright tensor. A cube map's faces need none.
 */
#ifndef TENSORPANE_GL_H
#define TENSORPANE_GL_H

#include "frame.h"

#define TP_RING_TO_GL TP_RING_TO_VULKAN
#define TP_RING_FROM_GL TP_RING_FROM_VULKAN

enum { TP_GL_COPY = 1 << 0 }; /* copy even if GL could import, and log nothing about it */

typedef void (*tp_gl_function)(void);

typedef struct tp_gl_desc {
    uint32_t struct_size TP_SIZE_OF(tp_gl_desc);
    uint32_t flags;
    /* Such as eglGetProcAddress or glfwGetProcAddress. NULL: that of EGL or GLX, whichever has a current context. */
    tp_gl_function (*get_proc)(const char *name);
} tp_gl_desc;

/* Makes a ring between the tensor side and the GL context that is current on this thread. Add images and buffers to it,
 * resize it and destroy it with frame.h's calls. An image gets the usage that GL needs, and is not linear or BGRA.
 *
 * If that context is current when the ring is destroyed, the ring's GL objects are deleted at once. Otherwise they keep
 * their memory until the next create or begin in that context, or until its end. Does not wait for the GPU. */
TP_API tp_status tp_gl_ring_create(tp_context *context, const tp_ring_desc *desc, const tp_gl_desc *gl, tp_ring **ring);

/* Whether the ring has a GL side that copies through the host. Any thread; does not block. */
TP_API bool tp_ring_gl_copies(const tp_ring *ring);

/* Open a frame for GL, whose later commands wait for the tensor side on the GPU. Close it with tp_frame_end, which
 * flushes GL, or with tp_frame_cancel. These and tp_frame_end fail with TP_ERROR_STATE unless the ring's context is
 * current. Block for at most timeout_ms; a ring that copies also waits here, and in tp_frame_end, for the copy. */
TP_API tp_status tp_ring_gl_begin_write(tp_ring *ring, tp_frame **frame);
TP_API tp_status tp_ring_gl_begin_read(tp_ring *ring, tp_frame **frame);

/* The GL names of a frame that is open for GL, or 0. Use them only while it is open, and do not delete them. Each slot
 * keeps its framebuffer, and its other names until a resize. Do not block.
 *
 * A texture is immutable, and starts with nearest filtering, clamped. Its target is GL_TEXTURE_2D, or _2D_ARRAY,
 * _CUBE_MAP or _3D as the image is. A buffer is for the GPU to read and write: it cannot be mapped.
 *
 * The framebuffer has the 2D colour images as attachments and draw buffers 0, 1 and so on, and the first 2D depth image
 * as its depth attachment. It has no stencil. It is 0 if the frame has no 2D image. tp_ring_gl_begin_write fails while
 * that depth image is smaller than the first colour image. */
TP_API uint32_t tp_frame_gl_texture(const tp_frame *frame, uint32_t index);
TP_API uint32_t tp_frame_gl_buffer(const tp_frame *frame, uint32_t index);
TP_API uint32_t tp_frame_gl_framebuffer(const tp_frame *frame);

#endif
