#include "feed/link.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

tp_status tp_packet_receive(int socket, uint32_t timeout_ms, tp_packet *packet)
{
    uint64_t deadline = tp_deadline(timeout_ms);
    tp_status status;
    for (uint64_t now;
         (status = tp_message_receive(socket, &packet->message, &packet->tiling, &packet->fd)) == TP_EMPTY &&
         (now = tp_now()) < deadline;)
        poll(&(struct pollfd){socket, POLLIN}, 1, (int)TP_MIN(TP_DIV_UP(deadline - now, 1000000), INT32_MAX));
    if (status != TP_OK || packet->message.kind == TP_HELLO)
        return status;
    for (char *c = packet->message.text; *c; c++) /* it may be printed */
        *c = *c >= ' ' && *c <= '~' ? *c : '?';
    return packet->message.kind == TP_REFUSAL ? tp_fail(TP_ERROR_STATE, "the job refused: %s", packet->message.text)
                                              : TP_OK;
}

void tp_link_request(tp_link *link, uint64_t after)
{
    tp_message request = {.kind = TP_REQUEST, .frame = {.number = after, .slot = link->kept.slot}};
    const tp_context *in_use = link->kept.storage ? tp_storage_context(link->kept.storage) : NULL;
    /* An image in a context that the watcher has left must be sent again, should the job come back to that GPU. */
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++) {
        const tp_storage *storage = link->imports[slot].storage;
        if (storage && (!storage->image || tp_storage_context(storage) == in_use))
            request.memory_ids[slot] = link->imports[slot].memory_id;
    }
    tp_message_send(link->socket, request, -1); /* if the job has gone, the next receive says so */
}

static tp_status check_packet(const tp_link *link, const tp_packet *packet, const tp_context *context)
{
    const tp_message *message = &packet->message;
    if (message->kind != TP_FRAME || message->frame.number <= link->kept.number ||
        (link->kept.storage && message->frame.slot == link->kept.slot))
        return tp_fail(TP_ERROR_INVALID, "the job sent something other than a new frame");
    if (*message->text)
        return tp_fail(TP_ERROR_MEMORY, "the job could not share the frame: %s", message->text);
    if (context && !tp_context_can_import(context, &message->frame))
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the job's GPU has another Vulkan driver than the one that this process finds");
    return TP_OK;
}

tp_status tp_link_open(tp_link *link, tp_packet *packet, tp_context *context, tp_channel_frame *frame)
{
    const tp_frame_info *info = &packet->message.frame;
    tp_foreign_memory memory = {packet->fd, info->memory_bytes, info->memory_type};
    packet->fd = -1;
    context = info->device == TP_DEVICE_CUDA ? context : NULL;
    tp_status status = check_packet(link, packet, context);
    if (status != TP_OK && memory.fd >= 0)
        close(memory.fd);
    TP_TRY(status);

    tp_storage **storage = &link->imports[info->slot].storage;
    if (memory.fd >= 0) {
        tp_storage_destroy(*storage);
        link->imports[info->slot].memory_id = info->memory_id;
        TP_TRY(tp_storage_import(context, &packet->tiling, (tp_size){info->width, info->height}, info->linear, memory,
                                 storage));
    }
    if (link->imports[info->slot].memory_id != info->memory_id || !tp_storage_holds(*storage, context, &packet->tiling))
        return tp_fail(TP_ERROR_INVALID, "the job sent a frame that is not in the memory that it named");
    *frame = (tp_channel_frame){*storage, info->number, info->slot, packet->tiling};
    return TP_OK;
}

void tp_link_finish(tp_link *link)
{
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        tp_storage_destroy(link->imports[slot].storage);
    if (link->socket >= 0)
        close(link->socket);
    *link = (tp_link){.socket = -1};
}

bool tp_context_can_import(const tp_context *context, const tp_frame_info *info)
{
    const tp_gpu *gpu = context->gpu;
    return info->device == TP_DEVICE_CPU ||
           (!gpu->lacks_for_cuda && memcmp(gpu->physical.uuid, info->device_uuid, VK_UUID_SIZE) == 0 &&
            memcmp(gpu->physical.driver_uuid, info->driver_uuid, VK_UUID_SIZE) == 0);
}

tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs)
{
    TP_TRY(tp_desc_read(filter, sizeof *filter, theirs, "tp_feed_filter"));
    if (filter->flags & ~(uint32_t)TP_FILTER_RANK || (filter->rank && !filter->flags))
        return tp_fail(TP_ERROR_INVALID, "tp_feed_filter has unknown flags, or a rank without TP_FILTER_RANK");
    return TP_OK;
}

bool tp_feed_filter_matches(const tp_feed_filter *filter, const tp_message *hello, int pid)
{
    bool named = !filter->names || !filter->names[0];
    for (const char *const *name = filter->names; !named && *name; name++)
        named = strcmp(*name, hello->text) == 0;
    return hello->kind == TP_HELLO && named && (!filter->pid || filter->pid == pid) &&
           (!filter->flags || filter->rank == hello->rank);
}
