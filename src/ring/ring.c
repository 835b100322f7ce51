/* Making a ring, filling its frames with objects, and taking it down. */
#include "ring/ring.h"

#include <stdlib.h>

tp_status tp_slot_create(tp_ring *ring, tp_slot **out)
{
    tp_slot *slot = *out = tp_alloc(sizeof *slot);
    if (!slot)
        return TP_ERROR_MEMORY;
    for (size_t side = 0; side < TP_COUNT(slot->holds); side++)
        slot->holds[side] = (tp_hold){.frame.context = ring->context, .ring = ring};
    return tp_timeline_init(&slot->counter.timeline, ring->context);
}

void tp_slot_destroy(tp_slot *slot)
{
    if (!slot)
        return;
    for (uint32_t i = 0; i < slot->objects.image_count; i++) {
        slot->objects.images[i]->shared.in_ring = false;
        if (slot->own_images >> i & 1)
            tp_image_destroy(slot->objects.images[i]);
    }
    for (uint32_t i = 0; i < slot->objects.buffer_count; i++) {
        slot->objects.buffers[i]->shared.in_ring = false;
        if (slot->own_buffers >> i & 1)
            tp_buffer_destroy(slot->objects.buffers[i]);
    }
    tp_storage_destroy(slot->storage);
    tp_timeline_finish(&slot->counter.timeline);
    free(slot);
}

static tp_status read_desc(tp_ring_desc *desc, const tp_ring_desc *theirs)
{
    static const struct {
        const char *name;
        uint32_t least, usual, most;
    } depths[] = {
        [TP_RING_EVERY] = {"EVERY", 1, 3, TP_MAX_DEPTH},
        [TP_RING_LATEST] = {"LATEST", 3, 4, TP_MAX_DEPTH},
        [TP_RING_TURNS] = {"TURNS", 1, 1, 1},
    };
    TP_TRY(tp_desc_read(desc, sizeof *desc, theirs, "tp_ring_desc"));
    if ((uint32_t)desc->mode > TP_RING_TURNS || (uint32_t)desc->direction > TP_RING_FROM_VULKAN)
        return tp_fail(TP_ERROR_INVALID, "the ring's mode (%d) or direction (%d) is unknown", (int)desc->mode,
                       (int)desc->direction);
    desc->depth = desc->depth ? desc->depth : depths[desc->mode].usual;
    if (desc->depth < depths[desc->mode].least || desc->depth > depths[desc->mode].most)
        return tp_fail(TP_ERROR_LIMIT, "the depth is %u; %s allows %u to %u", desc->depth, depths[desc->mode].name,
                       depths[desc->mode].least, depths[desc->mode].most);
    return TP_OK;
}

static tp_status create_timelines(tp_ring *ring)
{
    TP_TRY(tp_timeline_init(&ring->cancels.timeline, ring->context));
    if (ring->desc.mode == TP_RING_LATEST)
        TP_TRY(tp_timeline_init(&ring->latest.written.timeline, ring->context));
    for (uint32_t i = 0; i < ring->depth; i++)
        TP_TRY(tp_slot_create(ring, &ring->slots[i]));
    return TP_OK;
}

tp_status tp_ring_create(tp_context *context, const tp_ring_desc *user_desc, tp_ring **out)
{
    TP_REQUIRE(out);
    *out = NULL;
    TP_REQUIRE(context);
    tp_ring_desc desc;
    TP_TRY(read_desc(&desc, user_desc));
    tp_ring *ring = tp_alloc(sizeof *ring);
    if (!ring)
        return TP_ERROR_MEMORY;
    ring->context = tp_context_retain(context);
    ring->desc = desc;
    ring->family = context->gpu->work->family;
    ring->depth = ring->fifo.depth = desc.depth;
    ring->latest.current = TP_NO_SLOT;
    ring->latest.may_grow = true;
    pthread_mutex_init(&ring->mutex, NULL);
    pthread_mutex_init(&ring->cancel_mutex, NULL);
    tp_cond_init(&ring->changed);

    tp_status status = create_timelines(ring);
    if (status == TP_OK)
        *out = ring;
    else
        tp_ring_destroy(ring);
    return status;
}

static bool drain_counter(tp_ring *ring, const tp_counter *counter)
{
    /* The first wait tells a validation layer, which does not see CUDA's signals, that the submits have finished. */
    tp_gpu *gpu = ring->context->gpu;
    return tp_gpu_drain(gpu, tp_timeline_point(&counter->timeline, counter->vulkan_value), "a ring") &&
           tp_gpu_drain(gpu, tp_timeline_point(&counter->timeline, counter->value), "a ring");
}

static bool drain(tp_ring *ring)
{
    bool drained = true;
    for (uint32_t i = 0; i < ring->depth && ring->slots[i]; i++) {
        tp_slot *slot = ring->slots[i];
        for (size_t side = 0; side < TP_COUNT(slot->holds); side++)
            if (slot->holds[side].frame.open)
                tp_frame_cancel(&slot->holds[side].frame);
        drained = drained && drain_counter(ring, &slot->counter);
    }
    return drained && drain_counter(ring, &ring->latest.written) && drain_counter(ring, &ring->cancels);
}

void tp_ring_destroy(tp_ring *ring)
{
    if (!ring || !drain(ring))
        return;
    for (uint32_t i = 0; i < ring->depth; i++)
        tp_slot_destroy(ring->slots[i]);
    while (ring->spares) {
        tp_storage *spare = ring->spares;
        ring->spares = spare->next;
        tp_storage_destroy(spare);
    }
    tp_timeline_finish(&ring->latest.written.timeline);
    tp_timeline_finish(&ring->cancels.timeline);
    pthread_cond_destroy(&ring->changed);
    pthread_mutex_destroy(&ring->cancel_mutex);
    pthread_mutex_destroy(&ring->mutex);
    tp_context_destroy(ring->context);
    free(ring);
}

static tp_status check_unstarted(const tp_ring *ring)
{
    if (!ring)
        return tp_fail(TP_ERROR_INVALID, "the ring is NULL");
    return ring->started ? tp_fail(TP_ERROR_STATE, "a ring is set up before its first frame, and this one has had that")
                         : TP_OK;
}

tp_status tp_ring_vk_set_queue_family(tp_ring *ring, uint32_t family)
{
    TP_TRY(check_unstarted(ring));
    TP_TRY(tp_physical_check_family(&ring->context->gpu->physical, family));
    ring->family = family;
    return TP_OK;
}

/* Whether each frame can take one more image, or one more buffer, from a list of count. */
static tp_status check_room(const tp_ring *ring, bool image, const void *list, uint32_t count)
{
    TP_TRY(check_unstarted(ring));
    const tp_objects *objects = &ring->slots[0]->objects;
    if ((image ? objects->image_count : objects->buffer_count) == TP_MAX_FRAME_OBJECTS)
        return tp_fail(TP_ERROR_LIMIT, "a frame has at most %d %s", TP_MAX_FRAME_OBJECTS, image ? "images" : "buffers");
    if (!list || count != ring->depth)
        return tp_fail(TP_ERROR_INVALID, "the ring has %u frames, and needs an object for each", ring->depth);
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
    return TP_OK;
}

/* Marks one object for each slot as taken, or marks none. */
static tp_status take_objects(tp_ring *ring, tp_shared *const *objects)
{
    for (uint32_t i = 0; i < ring->depth; i++) {
        tp_status status = check_free(ring, objects[i], i);
        if (status != TP_OK) {
            while (i)
                objects[--i]->in_ring = false;
            return status;
        }
        objects[i]->in_ring = true;
    }
    ring->has_objects = true;
    return TP_OK;
}

tp_status tp_ring_attach_images(tp_ring *ring, tp_image *const *images, uint32_t count)
{
    TP_TRY(check_room(ring, true, images, count));
    tp_shared *objects[TP_MAX_DEPTH] = {0};
    for (uint32_t i = 0; i < count; i++)
        objects[i] = (tp_shared *)images[i];
    TP_TRY(take_objects(ring, objects));
    for (uint32_t i = 0; i < count; i++)
        ring->slots[i]->objects.images[ring->slots[i]->objects.image_count++] = images[i];
    return TP_OK;
}

tp_status tp_ring_attach_buffers(tp_ring *ring, tp_buffer *const *buffers, uint32_t count)
{
    TP_TRY(check_room(ring, false, buffers, count));
    tp_shared *objects[TP_MAX_DEPTH] = {0};
    for (uint32_t i = 0; i < count; i++)
        objects[i] = (tp_shared *)buffers[i];
    TP_TRY(take_objects(ring, objects));
    for (uint32_t i = 0; i < count; i++)
        ring->slots[i]->objects.buffers[ring->slots[i]->objects.buffer_count++] = buffers[i];
    return TP_OK;
}

tp_status tp_ring_add_image(tp_ring *ring, const tp_image_desc *desc)
{
    TP_TRY(check_unstarted(ring));
    tp_image *images[TP_MAX_DEPTH] = {0};
    tp_status status = TP_OK;
    for (uint32_t i = 0; i < ring->depth && status == TP_OK; i++)
        status = tp_image_create(ring->context, desc, &images[i]);
    if (status == TP_OK)
        status = tp_ring_attach_images(ring, images, ring->depth);
    for (uint32_t i = 0; i < ring->depth; i++) {
        if (status == TP_OK)
            ring->slots[i]->own_images |= 1u << (ring->slots[i]->objects.image_count - 1);
        else
            tp_image_destroy(images[i]);
    }
    return status;
}

tp_status tp_ring_add_buffer(tp_ring *ring, const tp_buffer_desc *desc)
{
    TP_TRY(check_unstarted(ring));
    tp_buffer *buffers[TP_MAX_DEPTH] = {0};
    tp_status status = TP_OK;
    for (uint32_t i = 0; i < ring->depth && status == TP_OK; i++)
        status = tp_buffer_create(ring->context, desc, &buffers[i]);
    if (status == TP_OK)
        status = tp_ring_attach_buffers(ring, buffers, ring->depth);
    for (uint32_t i = 0; i < ring->depth; i++) {
        if (status == TP_OK)
            ring->slots[i]->own_buffers |= 1u << (ring->slots[i]->objects.buffer_count - 1);
        else
            tp_buffer_destroy(buffers[i]);
    }
    return status;
}

/* Only a ring of pictures changes its depth, and that has no objects. */
static const tp_objects *objects_of(const tp_ring *ring, uint32_t slot)
{
    static const tp_objects none;
    return ring && ring->has_objects && slot < ring->depth ? &ring->slots[slot]->objects : &none;
}

tp_image *tp_ring_image(const tp_ring *ring, uint32_t slot, uint32_t index)
{
    return index < objects_of(ring, slot)->image_count ? objects_of(ring, slot)->images[index] : NULL;
}

tp_buffer *tp_ring_buffer(const tp_ring *ring, uint32_t slot, uint32_t index)
{
    return index < objects_of(ring, slot)->buffer_count ? objects_of(ring, slot)->buffers[index] : NULL;
}
