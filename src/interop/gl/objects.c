/* The textures, buffers, framebuffers and semaphores that GL has for a ring. */
#include "interop/gl/side.h"

#include <unistd.h>

/* GL takes an fd over only if its import succeeds. */
static tp_status import_memory(const tp_gl *gl, const tp_shared *object, GLuint *name, uint64_t *offset)
{
    tp_memory_export memory;
    TP_TRY(tp_shared_export(object, &memory));
    *offset = memory.offset;
    gl->CreateMemoryObjectsEXT(1, name);
    gl->MemoryObjectParameterivEXT(*name, GL_DEDICATED_MEMORY_OBJECT_EXT, &(GLint){memory.dedicated});
    gl->ImportMemoryFdEXT(*name, memory.size, GL_HANDLE_TYPE_OPAQUE_FD_EXT, memory.fd);
    TP_TRY_OR(tp_gl_check_error(gl, "import memory"), close(memory.fd));
    return TP_OK;
}

/* If memory is 0, GL allocates the storage. */
static GLuint create_texture(const tp_gl *gl, const tp_image *image, GLuint memory, uint64_t offset)
{
    const tp_image_desc *desc = &image->desc;
    GLenum target = tp_gl_target_of(desc), format = tp_gl_format_of(image->imported.format).internal;
    GLsizei levels = (GLsizei)desc->levels, width = (GLsizei)desc->width, height = (GLsizei)desc->height;
    GLsizei depth = (GLsizei)image->imported.extent.layers;
    bool flat = target == GL_TEXTURE_2D || target == GL_TEXTURE_CUBE_MAP;
    GLuint texture = 0;
    gl->CreateTextures(target, 1, &texture);
    if (memory && flat)
        gl->TextureStorageMem2DEXT(texture, levels, format, width, height, memory, offset);
    else if (memory)
        gl->TextureStorageMem3DEXT(texture, levels, format, width, height, depth, memory, offset);
    else if (flat)
        gl->TextureStorage2D(texture, levels, format, width, height);
    else
        gl->TextureStorage3D(texture, levels, format, width, height, depth);
    /* With GL's default filters, a texture of integers would be incomplete. */
    gl->TextureParameteri(texture, GL_TEXTURE_MIN_FILTER, levels > 1 ? GL_NEAREST_MIPMAP_NEAREST : GL_NEAREST);
    gl->TextureParameteri(texture, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    gl->TextureParameteri(texture, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
    gl->TextureParameteri(texture, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
    gl->TextureParameteri(texture, GL_TEXTURE_WRAP_R, GL_CLAMP_TO_EDGE);
    return texture;
}

static GLuint create_buffer(const tp_gl *gl, const tp_buffer *buffer, GLuint memory, uint64_t offset)
{
    GLuint name = 0;
    gl->CreateBuffers(1, &name);
    if (memory)
        gl->NamedBufferStorageMemEXT(name, (intptr_t)buffer->desc.bytes, memory, offset);
    else
        gl->NamedBufferStorage(name, (intptr_t)buffer->desc.bytes, NULL, GL_DYNAMIC_STORAGE_BIT);
    return name;
}

static void delete_object(const tp_gl *gl, tp_gl_slot *slot, int kind, uint32_t index)
{
    (kind == TP_IMAGES ? gl->DeleteTextures : gl->DeleteBuffers)(1, &slot->names[kind][index]);
    if (slot->memories[kind][index])
        gl->DeleteMemoryObjectsEXT(1, &slot->memories[kind][index]);
    slot->serials[kind][index] = slot->names[kind][index] = slot->memories[kind][index] = 0;
}

static tp_status replace_object(tp_gl_side *side, tp_gl_slot *slot, int kind, uint32_t index, const tp_shared *object)
{
    const tp_gl *gl = &side->gl;
    GLuint *memory = &slot->memories[kind][index];
    uint64_t offset = 0;
    slot->is_attached &= kind != TP_IMAGES;
    delete_object(gl, slot, kind, index);
    if (!side->copies)
        TP_TRY(import_memory(gl, object, memory, &offset));
    slot->names[kind][index] = kind == TP_IMAGES ? create_texture(gl, (const tp_image *)object, *memory, offset)
                                                 : create_buffer(gl, (const tp_buffer *)object, *memory, offset);
    TP_TRY(tp_gl_check_error(gl, kind == TP_IMAGES ? "make a texture" : "make a buffer"));
    slot->serials[kind][index] = object->serial;
    return TP_OK;
}

static bool is_attachable(const tp_image *image)
{
    return tp_gl_target_of(&image->desc) == GL_TEXTURE_2D;
}

/* The framebuffer keeps its name through a resize, for callers who have wrapped it. */
static tp_status attach_images(const tp_gl *gl, tp_gl_slot *slot, const tp_objects *objects)
{
    GLenum colours[TP_MAX_FRAME_OBJECTS] = {0};
    GLsizei count = 0;
    bool has_depth = false;
    if (!slot->framebuffer)
        gl->CreateFramebuffers(1, &slot->framebuffer);
    for (GLenum i = 0; i <= TP_MAX_FRAME_OBJECTS; i++) /* an attachment would keep a deleted texture's memory */
        gl->NamedFramebufferTexture(slot->framebuffer, i ? GL_COLOR_ATTACHMENT0 + i - 1 : GL_DEPTH_ATTACHMENT, 0, 0);
    for (uint32_t i = 0; i < objects->image_count; i++) {
        bool depth = tp_format_is_depth(objects->images[i]->desc.format);
        if (!is_attachable(objects->images[i]) || (depth && has_depth))
            continue;
        GLenum attachment = depth ? GL_DEPTH_ATTACHMENT : GL_COLOR_ATTACHMENT0 + (GLenum)count;
        gl->NamedFramebufferTexture(slot->framebuffer, attachment, slot->names[TP_IMAGES][i], 0);
        has_depth |= depth;
        if (!depth)
            colours[count++] = attachment;
    }
    gl->NamedFramebufferDrawBuffers(slot->framebuffer, TP_MAX(count, 1), colours);
    gl->NamedFramebufferReadBuffer(slot->framebuffer, colours[0]);
    GLenum status = gl->CheckNamedFramebufferStatus(slot->framebuffer, GL_FRAMEBUFFER);
    TP_TRY(tp_gl_check_error(gl, "make a framebuffer"));
    if (status != GL_FRAMEBUFFER_COMPLETE && (count || has_depth))
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "%s cannot draw into these images together: the framebuffer's status is %#x",
                       gl->GetString(GL_RENDERER), status);
    slot->is_attached = true;
    slot->has_attachments = count || has_depth;
    return TP_OK;
}

static bool is_up_to_date(const tp_gl_slot *slot, const tp_objects *objects)
{
    for (uint32_t i = 0; i < objects->image_count; i++)
        if (slot->serials[TP_IMAGES][i] != objects->images[i]->shared.serial || !slot->is_attached)
            return false;
    for (uint32_t i = 0; i < objects->buffer_count; i++)
        if (slot->serials[TP_BUFFERS][i] != objects->buffers[i]->shared.serial)
            return false;
    return true;
}

static tp_status update_slot(tp_gl_side *side, tp_gl_slot *slot, const tp_objects *objects)
{
    for (uint32_t i = 0; i < tp_objects_count(objects); i++) {
        const tp_shared *object = tp_objects_at(objects, i);
        int kind = object->is_image ? TP_IMAGES : TP_BUFFERS;
        uint32_t index = object->is_image ? i : i - objects->image_count;
        if (slot->serials[kind][index] != object->serial)
            TP_TRY(replace_object(side, slot, kind, index, object));
    }
    return is_up_to_date(slot, objects) ? TP_OK : attach_images(&side->gl, slot, objects);
}

/* GL draws only where all attachments overlap, and reports nothing. */
static tp_status check_depth_covers(const tp_objects *objects)
{
    const tp_image_desc *first[2] = {0}; /* of colour, and of depth */
    for (uint32_t i = objects->image_count; i-- > 0;)
        if (is_attachable(objects->images[i]))
            first[tp_format_is_depth(objects->images[i]->desc.format)] = &objects->images[i]->desc;
    const tp_image_desc *colour = first[0], *depth = first[1];
    if (colour && depth && (depth->width < colour->width || depth->height < colour->height))
        return tp_fail(TP_ERROR_INVALID,
                       "the depth image is %ux%u, so GL would draw only part of the %ux%u colour image; resize both",
                       depth->width, depth->height, colour->width, colour->height);
    return TP_OK;
}

tp_status tp_gl_update_slot(tp_gl_side *side, const tp_open_frame *frame)
{
    tp_gl_slot *slot = &side->slots[frame->slot];
    if (is_up_to_date(slot, &frame->objects))
        return TP_OK;
    if (frame->access == TP_WRITE)
        TP_TRY(check_depth_covers(&frame->objects));
    GLenum theirs = tp_gl_take_error(&side->gl);
    tp_status status = update_slot(side, slot, &frame->objects);
    tp_gl_restore_error(&side->gl, theirs);
    return status;
}

static tp_status import_semaphore(const tp_gl *gl, const tp_timeline *timeline, GLuint *semaphore)
{
    int fd;
    TP_TRY(tp_timeline_export_fd(timeline, &fd));
    GLenum theirs = tp_gl_take_error(gl);
    gl->CreateSemaphoresNV(1, semaphore);
    gl->SemaphoreParameterivNV(*semaphore, GL_SEMAPHORE_TYPE_NV, &(GLint){GL_SEMAPHORE_TYPE_TIMELINE_NV});
    gl->ImportSemaphoreFdEXT(*semaphore, GL_HANDLE_TYPE_OPAQUE_FD_EXT, fd);
    tp_status status = tp_gl_check_error(gl, "import a semaphore");
    if (status != TP_OK) {
        close(fd);
        gl->DeleteSemaphoresEXT(1, semaphore);
    }
    tp_gl_restore_error(gl, theirs);
    return status;
}

/* Imports the timeline on its first use. */
static tp_status find_semaphore(tp_gl_side *side, const tp_timeline *timeline, GLuint *semaphore)
{
    size_t i = 0;
    while (side->timelines[i] && side->timelines[i] != timeline)
        i++;
    if (!side->timelines[i])
        TP_TRY(import_semaphore(&side->gl, timeline, &side->semaphores[i]));
    side->timelines[i] = timeline;
    *semaphore = side->semaphores[i];
    return TP_OK;
}

/* Enqueues a wait or a signal, which also acquires or releases the frame's objects. */
static tp_status enqueue(tp_gl_side *side, const tp_open_frame *frame, const tp_timeline *timeline, uint64_t value,
                         bool wait)
{
    const tp_gl *gl = &side->gl;
    const tp_gl_slot *slot = &side->slots[frame->slot];
    GLuint semaphore;
    GLenum layouts[TP_MAX_FRAME_OBJECTS];
    for (size_t i = 0; i < TP_COUNT(layouts); i++)
        layouts[i] = GL_LAYOUT_GENERAL_EXT;
    TP_TRY(find_semaphore(side, timeline, &semaphore));
    gl->SemaphoreParameterui64vEXT(semaphore, GL_TIMELINE_SEMAPHORE_VALUE_NV, &value);
    (wait ? gl->WaitSemaphoreEXT : gl->SignalSemaphoreEXT)(semaphore, frame->objects.buffer_count,
                                                           slot->names[TP_BUFFERS], frame->objects.image_count,
                                                           slot->names[TP_IMAGES], layouts);
    return TP_OK;
}

tp_status tp_gl_wait(tp_gl_side *side, tp_open_frame *frame)
{
    /* Imported now, so that the signal cannot fail later. */
    TP_TRY(find_semaphore(side, &frame->signals->timeline, &(GLuint){0}));
    for (uint32_t i = 0; i < tp_objects_count(&frame->objects); i++) {
        tp_shared *object = tp_objects_at(&frame->objects, i);
        const tp_initial_release *release = &object->initial_release;
        TP_TRY(tp_initial_release_submit(object));
        tp_status status = tp_initial_release_query(object);
        TP_TRY(status == TP_EMPTY ? enqueue(side, frame, &release->on->timeline, release->value, true) : status);
    }
    TP_TRY(enqueue(side, frame, &frame->waits->timeline, frame->wait_value, true));
    frame->gl_holds = true;
    return TP_OK;
}

tp_status tp_gl_signal(tp_gl_side *side, const tp_open_frame *frame)
{
    TP_TRY(enqueue(side, frame, &frame->signals->timeline, frame->sync.signal.value, false));
    side->gl.Flush(); /* or a stream might wait for a signal that GL has not sent to the GPU */
    return TP_OK;
}

void tp_gl_delete_objects(tp_gl_side *side)
{
    const tp_gl *gl = &side->gl;
    for (tp_gl_slot *slot = side->slots; slot < side->slots + TP_MAX_DEPTH; slot++) {
        gl->DeleteFramebuffers(1, &slot->framebuffer);
        for (int kind = 0; kind < TP_KINDS; kind++)
            for (uint32_t i = 0; i < TP_MAX_FRAME_OBJECTS; i++)
                delete_object(gl, slot, kind, i);
    }
    for (size_t i = 0; i < TP_GL_MAX_SEMAPHORES && side->timelines[i]; i++)
        gl->DeleteSemaphoresEXT(1, &side->semaphores[i]);
}
