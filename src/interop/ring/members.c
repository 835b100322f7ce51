/* A ring's images and buffers: adding them, and replacing them while frames are in flight. */
#include "interop/ring/ring.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const NOUNS[TP_KINDS] = {"image", "buffer"};

/* Where one image or buffer for each slot comes from: a description, or the caller's list. */
typedef struct source {
    const tp_image_desc *image_desc;
    const tp_buffer_desc *buffer_desc;
    tp_image *const *images;
    tp_buffer *const *buffers;
    bool is_resize;
    uint32_t *usage; /* the one that the object was added with, which is a resize's default */
} source;

void tp_member_destroy(tp_ring *ring, tp_member *member, bool report)
{
    if (!member)
        return;
    tp_shared *object = member->object;
    /* The callback may destroy an attached object, and then the VkImage or VkBuffer that it wraps. So the ring lets go
     * of it first, and its initial release must have run. */
    bool goes_first = !member->owned && object->references > 1;
    free(member);
    object->in_ring = false;
    if (goes_first)
        tp_shared_destroy(object);
    if (report && ring->desc.on_retire && tp_initial_release_drain(object)) {
        tp_paused_call call = tp_call_pause();
        ring->desc.on_retire(ring->desc.user, object->is_image ? (tp_image *)object : NULL,
                             object->is_image ? NULL : (tp_buffer *)object);
        tp_call_resume(call);
    }
    if (!goes_first)
        tp_shared_destroy(object);
}

static tp_status make_object(tp_ring *ring, int kind, const source *from, uint32_t slot, tp_shared **object)
{
    char label[128];
    tp_image_desc image;
    tp_buffer_desc buffer;
    TP_READ_DESC(&image, from->image_desc, tp_image_desc);
    TP_READ_DESC(&buffer, from->buffer_desc, tp_buffer_desc);
    snprintf(label, sizeof label, "%.100s, slot %u",
             image.label    ? image.label
             : buffer.label ? buffer.label
                            : ring->label,
             slot);
    uint32_t *usage = kind == TP_IMAGES ? &image.usage : &buffer.usage;
    if (!from->is_resize)
        *from->usage = *usage;
    else if (!*usage)
        *usage = *from->usage;
    image.struct_size = sizeof image;
    image.flags |= from->is_resize ? TP_IMAGE_DEFERRED : 0;
    buffer.struct_size = sizeof buffer;
    buffer.flags |= from->is_resize ? TP_BUFFER_DEFERRED : 0;
    image.label = buffer.label = label;
    if (ring->gl && kind == TP_IMAGES)
        TP_TRY(ring->gl->adapt_image(ring->gl, &image));
    if (ring->gl && buffer.usage) /* GL may have to copy it */
        buffer.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

    tp_image *new_image = NULL;
    tp_buffer *new_buffer = NULL;
    TP_TRY(kind == TP_IMAGES ? tp_image_create(ring->context, &image, &new_image)
                             : tp_buffer_create(ring->context, &buffer, &new_buffer));
    *object = kind == TP_IMAGES ? (tp_shared *)new_image : (tp_shared *)new_buffer;
    return TP_OK;
}

static tp_status check_free(const tp_ring *ring, const tp_shared *object, uint32_t slot)
{
    if (!object || object->context != ring->context || object->in_ring)
        return tp_fail(TP_ERROR_INVALID, "the object for slot %u is %s", slot,
                       object && object->context == ring->context ? "in a ring already"
                                                                  : "NULL, or of another context");
    if (object->acquires)
        return tp_fail(TP_ERROR_STATE, "the %s for slot %u is on the Vulkan side; release it first",
                       tp_shared_noun(object), slot);
    return ring->gl ? ring->gl->check_object(ring->gl, object) : TP_OK;
}

/* Fills in a member for each slot. After a failure, the caller destroys those that are there. */
static tp_status create_members(tp_ring *ring, int kind, const source *from, tp_member **members)
{
    bool owned = !from->images && !from->buffers;
    for (uint32_t slot = 0; slot < ring->depth; slot++) {
        tp_shared *object = from->images    ? (tp_shared *)from->images[slot]
                            : from->buffers ? (tp_shared *)from->buffers[slot]
                                            : NULL;
        TP_TRY(owned ? make_object(ring, kind, from, slot, &object) : check_free(ring, object, slot));
        if (!(members[slot] = tp_alloc(sizeof(tp_member)))) {
            tp_shared_destroy(owned ? object : NULL);
            return TP_ERROR_MEMORY;
        }
        *members[slot] = (tp_member){object, owned};
        object->references += !owned;
        object->in_ring = true;
        object->serial = ++ring->last_serial;
    }
    return TP_OK;
}

/* If the tensor side writes, submits the initial releases of deferred objects now, so that the writer's thread need
 * not. */
static tp_status hand_over(const tp_ring *ring, tp_member *const *members)
{
    bool tensor_side_writes = ring->desc.mode != TP_RING_TURNS && ring->desc.direction == TP_RING_TO_VULKAN;
    for (uint32_t slot = 0; slot < ring->depth && members[slot] && tensor_side_writes; slot++)
        TP_TRY(tp_initial_release_submit(members[slot]->object));
    return TP_OK;
}

static void destroy_members(tp_ring *ring, tp_member *const *members)
{
    char cause[TP_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", tp_last_error());
    for (uint32_t slot = 0; slot < ring->depth; slot++)
        tp_member_destroy(ring, members[slot], false);
    tp_set_error("%s", cause);
}

static tp_status add(tp_ring *ring, int kind, source from)
{
    TP_TRY(tp_ring_check_unstarted(ring));
    if (ring->counts[kind] == TP_MAX_FRAME_OBJECTS)
        return tp_fail(TP_ERROR_LIMIT, "a frame has at most %d %ss", TP_MAX_FRAME_OBJECTS, NOUNS[kind]);
    tp_member *members[TP_MAX_DEPTH] = {0};
    from.usage = &ring->usages[kind][ring->counts[kind]];
    *from.usage = 0;
    TP_TRY_OR(create_members(ring, kind, &from, members), destroy_members(ring, members));
    TP_TRY_OR(hand_over(ring, members), destroy_members(ring, members));
    for (uint32_t slot = 0; slot < ring->depth; slot++)
        ring->slots[slot]->objects[kind][ring->counts[kind]].current = members[slot];
    ring->counts[kind]++;
    ring->has_members = true;
    return TP_OK;
}

tp_status tp_ring_add_image(tp_ring *ring, const tp_image_desc *desc)
{
    TP_ENTER();
    return add(ring, TP_IMAGES, (source){.image_desc = desc});
}

tp_status tp_ring_add_buffer(tp_ring *ring, const tp_buffer_desc *desc)
{
    TP_ENTER();
    return add(ring, TP_BUFFERS, (source){.buffer_desc = desc});
}

static tp_status check_list(const tp_ring *ring, const void *list, uint32_t count)
{
    TP_TRY(tp_ring_check_unstarted(ring));
    if (!list || count != ring->depth)
        return tp_fail(TP_ERROR_INVALID, "the ring has %u frames, and needs an object for each", ring->depth);
    return TP_OK;
}

tp_status tp_ring_attach_images(tp_ring *ring, tp_image *const *images, uint32_t count)
{
    TP_ENTER();
    TP_TRY(check_list(ring, images, count));
    return add(ring, TP_IMAGES, (source){.images = images});
}

tp_status tp_ring_attach_buffers(tp_ring *ring, tp_buffer *const *buffers, uint32_t count)
{
    TP_ENTER();
    TP_TRY(check_list(ring, buffers, count));
    return add(ring, TP_BUFFERS, (source){.buffers = buffers});
}

/* The new members of a resize, by kind, index and slot. */
typedef tp_member *replacements[TP_KINDS][TP_MAX_FRAME_OBJECTS][TP_MAX_DEPTH];

static tp_status create_replacements(tp_ring *ring, const tp_resize *resize, replacements all)
{
    for (int kind = 0; kind < TP_KINDS; kind++)
        for (uint32_t i = 0; i < TP_MAX_FRAME_OBJECTS; i++) {
            source from = kind == TP_IMAGES
                              ? (source){.image_desc = resize->images[i], .images = resize->attached_images[i]}
                              : (source){.buffer_desc = resize->buffers[i], .buffers = resize->attached_buffers[i]};
            bool described = from.image_desc || from.buffer_desc, listed = from.images || from.buffers;
            if (described && listed)
                return tp_fail(TP_ERROR_INVALID, "tp_resize has both a description and objects for %s %u", NOUNS[kind],
                               i);
            if ((described || listed) && i >= ring->counts[kind])
                return tp_fail(TP_ERROR_INVALID, "the ring's frames have no %s %u to replace", NOUNS[kind], i);
            from.is_resize = true;
            from.usage = &ring->usages[kind][i];
            if (described || listed)
                TP_TRY(create_members(ring, kind, &from, all[kind][i]));
        }
    for (int kind = 0; kind < TP_KINDS; kind++)
        for (uint32_t i = 0; i < ring->counts[kind]; i++)
            TP_TRY(hand_over(ring, all[kind][i]));
    return TP_OK;
}

static void make_pending(tp_ring *ring, replacements all)
{
    for (int kind = 0; kind < TP_KINDS; kind++)
        for (uint32_t i = 0; i < ring->counts[kind]; i++)
            for (uint32_t slot = 0; slot < ring->depth && all[kind][i][slot]; slot++) {
                tp_versions *versions = &ring->slots[slot]->objects[kind][i];
                tp_ring_retire(ring, ring->slots[slot], versions->pending);
                versions->pending = all[kind][i][slot];
            }
    ring->resizing = true;
    tp_ring_apply_resize(ring);
}

tp_status tp_ring_resize(tp_ring *ring, const tp_resize *resize)
{
    TP_ENTER();
    TP_TRY(tp_ring_check(ring));
    tp_resize ours;
    TP_READ_DESC(&ours, resize, tp_resize);
    if (!ring->has_members)
        return tp_fail(TP_ERROR_STATE, "the ring has no images or buffers to replace, since none was added to it");
    pthread_mutex_lock(&ring->mutex);
    tp_status status = tp_ring_start_retirer(ring);
    pthread_mutex_unlock(&ring->mutex);

    replacements all = {0};
    if (status == TP_OK)
        status = create_replacements(ring, &ours, all);
    if (status != TP_OK) {
        for (int kind = 0; kind < TP_KINDS; kind++)
            for (uint32_t i = 0; i < ring->counts[kind]; i++)
                destroy_members(ring, all[kind][i]);
        return status;
    }
    pthread_mutex_lock(&ring->mutex);
    make_pending(ring, all);
    pthread_mutex_unlock(&ring->mutex);
    return TP_OK;
}

static void make_current(tp_ring *ring, tp_slot *slot, tp_versions *versions, tp_member **member)
{
    if (!*member)
        return;
    tp_ring_retire(ring, slot, versions->current);
    versions->current = *member;
    *member = NULL;
}

void tp_ring_apply_resize(tp_ring *ring)
{
    if (!ring->resizing)
        return;
    ring->resizing = false;
    for (int index = 0; index < (int)ring->depth; index++) {
        tp_slot *slot = ring->slots[index];
        for (int kind = 0; kind < TP_KINDS; kind++)
            for (tp_versions *versions = slot->objects[kind]; versions < slot->objects[kind] + ring->counts[kind];
                 versions++) {
                if (versions->pending && tp_ring_ops_of(ring)->discard(ring, index))
                    make_current(ring, slot, versions, &versions->pending);
                ring->resizing |= versions->pending || versions->opened;
            }
    }
}

tp_objects tp_slot_open_objects(tp_ring *ring, tp_slot *slot, tp_frame_access access)
{
    if (!ring->has_members && access == TP_READ)
        return slot->written;
    tp_objects objects = {.image_count = ring->counts[TP_IMAGES], .buffer_count = ring->counts[TP_BUFFERS]};
    for (int kind = 0; kind < TP_KINDS; kind++)
        for (uint32_t i = 0; i < ring->counts[kind]; i++) {
            tp_versions *versions = &slot->objects[kind][i];
            if (access == TP_WRITE) {
                versions->opened = versions->pending;
                versions->pending = NULL;
            }
            tp_shared *object = (versions->opened ? versions->opened : versions->current)->object;
            if (kind == TP_IMAGES)
                objects.images[i] = (tp_image *)object;
            else
                objects.buffers[i] = (tp_buffer *)object;
        }
    return objects;
}

void tp_slot_close_objects(tp_ring *ring, tp_slot *slot, const tp_objects *written)
{
    if (written && !ring->has_members)
        slot->written = *written;
    for (int kind = 0; kind < TP_KINDS; kind++)
        for (tp_versions *versions = slot->objects[kind]; versions < slot->objects[kind] + ring->counts[kind];
             versions++) {
            if (written)
                make_current(ring, slot, versions, &versions->opened);
            else if (versions->pending) /* a later resize has replaced the opened member */
                tp_ring_retire(ring, slot, versions->opened);
            else
                versions->pending = versions->opened;
            versions->opened = NULL;
        }
}

static tp_shared *newest_object(const tp_ring *const_ring, uint32_t slot, int kind, uint32_t index)
{
    tp_ring *ring = (tp_ring *)const_ring; /* for its mutex */
    if (tp_ring_check(ring) != TP_OK || index >= ring->counts[kind] || slot >= ring->depth)
        return NULL;
    pthread_mutex_lock(&ring->mutex);
    const tp_versions *versions = &ring->slots[slot]->objects[kind][index];
    tp_shared *object = (versions->pending  ? versions->pending
                         : versions->opened ? versions->opened
                                            : versions->current)
                            ->object;
    pthread_mutex_unlock(&ring->mutex);
    return object;
}

tp_image *tp_ring_image(const tp_ring *ring, uint32_t slot, uint32_t index)
{
    return (tp_image *)newest_object(ring, slot, TP_IMAGES, index);
}

tp_buffer *tp_ring_buffer(const tp_ring *ring, uint32_t slot, uint32_t index)
{
    return (tp_buffer *)newest_object(ring, slot, TP_BUFFERS, index);
}
