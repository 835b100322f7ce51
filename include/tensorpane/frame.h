/* Rings: frames that cross between the tensor side and Vulkan. This is the tensor side; interop.h has the other,
 * and gl.h puts OpenGL in its place.
 *
 * A ring owns the barriers and the timeline values, and never enqueues a wait whose signal is not enqueued yet.
 * Where that would be needed, begin waits on the host for timeout_ms, then returns TP_FULL or TP_EMPTY.
 *
 * Any thread may call these functions, and both sides may run at once. An open frame belongs to one thread at a
 * time. Setting a ring up (create, add) and destroying it must not race with other calls on it. */
#ifndef TENSORPANE_FRAME_H
#define TENSORPANE_FRAME_H

#include "context.h"

#define TP_MAX_DEPTH 16
#define TP_MAX_FRAME_OBJECTS 8 /* images in a frame, and likewise buffers */

/* Only the copy of the library that made a ring takes it. Another, in the same process, refuses it. */
typedef struct tp_ring tp_ring;

/* A set of images and buffers that cross together. The handle is good from begin until it is ended or cancelled.
 * Each begin gives a new handle, and calls refuse an old one. Pass no handle to any call once its ring is destroyed. */
typedef struct tp_frame tp_frame;

typedef enum tp_ring_mode {
    /* No frame is lost, and frames are read in the order in which they were ended. The waits happen on the GPU.
     * Each side may hold several frames. */
    TP_RING_EVERY = 0,
    /* The writer never waits. The reader gets the newest finished frame, or the same one again, and must not change
     * it. The writer holds one frame at a time, and the reader up to two, which it may close in either order. */
    TP_RING_LATEST,
    /* One frame, whose contents persist and which both sides may change. On either side begin_write takes it
     * whenever it is not held, and begin_read only once the other side has had a turn. */
    TP_RING_TURNS,
} tp_ring_mode;

typedef enum tp_ring_direction { TP_RING_TO_VULKAN = 0, TP_RING_FROM_VULKAN } tp_ring_direction;

typedef struct tp_ring_desc {
    uint32_t struct_size TP_SIZE_OF(tp_ring_desc);
    tp_ring_mode mode;
    tp_ring_direction direction; /* TURNS ignores it */
    /* The number of frames. 0: three for EVERY, four for LATEST. LATEST needs the reader's frames in flight plus 2.
     * TURNS has one. */
    uint32_t depth;
    uint32_t timeout_ms; /* how long begin waits for the other side; 0: not at all */
    uint32_t reserved;
    const char *label; /* names its semaphores in debuggers and validation messages */
    /* Called once for each image or buffer, with NULL for the other, when the GPU has finished with it for good: on a
     * thread of the ring's after tp_ring_resize, and in tp_ring_destroy. Destroy your framebuffers of it here. If you
     * attached it, it is yours again; otherwise the ring destroys it next. It must not call the ring. */
    void (*on_retire)(void *user, tp_image *image, tp_buffer *buffer);
    void *user;
} tp_ring_desc;

/* Makes a ring whose frames are empty, until images and buffers are added to it. Does not wait for the GPU. */
TP_API tp_status tp_ring_create(tp_context *context, const tp_ring_desc *desc, tp_ring **ring);

/* Cancels open frames, blocks until both sides have finished what they enqueued, and frees the ring. If that takes
 * over ten seconds it logs an error and leaks the memory, which the GPU may still be using. */
TP_API void tp_ring_destroy(tp_ring *ring);

/* Fills in as much of desc as desc->struct_size has room for, with the depth as it is now and no label. Does not
 * block. */
TP_API tp_status tp_ring_get_desc(tp_ring *ring, tp_ring_desc *desc);

/* Give every frame one more image or buffer. Only before the first begin. Block as tp_image_create does. */
TP_API tp_status tp_ring_add_image(tp_ring *ring, const tp_image_desc *desc);
TP_API tp_status tp_ring_add_buffer(tp_ring *ring, const tp_buffer_desc *desc);

/* The same with objects of yours, such as wrapped ones: count of them, one for each frame. They must be on the
 * tensor side or deferred, and belong to no other ring. The ring retains them until it retires them; what a wrapper
 * wraps must live that long too. Do not block.
 *
 * A deferred object needs one barrier before the tensor side uses it. A ring that goes to Vulkan submits that now, and
 * a TURNS ring when the tensor side is first to begin. Neither waits for it. */
TP_API tp_status tp_ring_attach_images(tp_ring *ring, tp_image *const *images, uint32_t count);
TP_API tp_status tp_ring_attach_buffers(tp_ring *ring, tp_buffer *const *buffers, uint32_t count);

/* What takes the place of each image and buffer, by its index. Where both entries are NULL, the object stays.
 * In a description, a usage of 0 is the usage with which the object was added. */
typedef struct tp_resize {
    uint32_t struct_size TP_SIZE_OF(tp_resize);
    uint32_t reserved;
    const tp_image_desc *images[TP_MAX_FRAME_OBJECTS]; /* for the ring to make */
    const tp_buffer_desc *buffers[TP_MAX_FRAME_OBJECTS];
    tp_image *const *attached_images[TP_MAX_FRAME_OBJECTS]; /* or objects of yours, one for each frame */
    tp_buffer *const *attached_buffers[TP_MAX_FRAME_OBJECTS];
} tp_resize;

/* Replaces objects, all at once, while frames are open or in flight. Each frame begun for writing from now on has the
 * new ones, with undefined contents. Frames written before keep theirs, so a reader asks each frame for its size. An
 * old object is retired when its last use ends. Allocates, and submits as attaching does; waits for nothing. */
TP_API tp_status tp_ring_resize(tp_ring *ring, const tp_resize *resize);

/* The newest index-th image or buffer of a slot, or NULL: for making framebuffers and descriptor sets ahead of time.
 * Do not block. */
TP_API tp_image *tp_ring_image(const tp_ring *ring, uint32_t slot, uint32_t index);
TP_API tp_buffer *tp_ring_buffer(const tp_ring *ring, uint32_t slot, uint32_t index);

/* Open a frame for work on stream, and make the stream wait until Vulkan has finished with it. The stream must live
 * until the frame is closed. Block for at most timeout_ms. In a CPU context the calling thread is the stream, so it
 * also waits for Vulkan's submitted work on that frame. */
TP_API tp_status tp_ring_begin_write(tp_ring *ring, tp_stream stream, tp_frame **frame);
TP_API tp_status tp_ring_begin_read(tp_ring *ring, tp_stream stream, tp_frame **frame);

/* Hands a frame to the other side, behind the work enqueued on its stream so far. Does not block, except
 * on a GL side that copies. */
TP_API tp_status tp_frame_end(tp_frame *frame);

/* Puts back a frame of either side that you have not changed or submitted, as if it had never been begun.
 * Does not block. */
TP_API tp_status tp_frame_cancel(tp_frame *frame);

/* Blocks for up to timeout_ms until the reader would get a frame that it has not had. TP_EMPTY if none came. */
TP_API tp_status tp_ring_wait(tp_ring *ring, uint32_t timeout_ms);

/* An open frame's objects in the order in which they were added, or NULL. Do not block. */
TP_API tp_image *tp_frame_image(const tp_frame *frame, uint32_t index);
TP_API tp_buffer *tp_frame_buffer(const tp_frame *frame, uint32_t index);

/* Which of the ring's frames this is, from 0. Does not block. */
TP_API uint32_t tp_frame_slot(const tp_frame *frame);

/* For a frame opened for reading: which write it holds, counting from 1. Does not block. */
TP_API uint64_t tp_frame_number(const tp_frame *frame);

#endif
