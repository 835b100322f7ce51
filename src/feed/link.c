#include "feed/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

tp_status tp_packet_receive(int socket, uint32_t timeout_ms, tp_packet *packet)
{
    uint64_t deadline = tp_deadline(timeout_ms);
    tp_status status;
    for (uint64_t now;
         (status = tp_message_receive(socket, &packet->message, &packet->tiling, &packet->fd)) == TP_EMPTY &&
         (now = tp_now()) < deadline;)
        poll(&(struct pollfd){socket, POLLIN}, 1, (int)TP_MIN(TP_DIV_UP(deadline - now, 1000000), INT32_MAX));
    if (status != TP_OK || packet->message.kind != TP_REFUSAL)
        return status;
    for (char *c = packet->message.text; *c; c++) /* it may be printed */
        *c = *c >= ' ' && *c <= '~' ? *c : '?';
    return tp_fail(TP_ERROR_STATE, "the job refused: %s", packet->message.text);
}

void tp_link_request(tp_link *link)
{
    tp_message request = {.kind = TP_REQUEST, .frame = {.number = link->kept.number, .slot = link->kept.slot}};
    /* An image on a device that the watcher has left is of no use, should the job come back to that GPU. */
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        if (!link->imports[slot].gpu || (link->frame.open && link->imports[slot].gpu == link->frame.context->gpu))
            request.memory_ids[slot] = link->imports[slot].note.memory_id;
    tp_message_send(link->socket, request, -1); /* if the job has gone, the next receive says so */
}

static void forget(tp_import *import)
{
    if (import->gpu)
        tp_gpu_image_finish(import->gpu, &import->image.vk);
    tp_gpu_release(import->gpu);
    if (import->mapping)
        munmap((void *)import->mapping, import->note.memory_bytes);
    *import = (tp_import){0};
}

/* Both take the fd. */

static tp_status map_memory(tp_import *import, int fd)
{
    struct stat about;
    int seals = fcntl(fd, F_GET_SEALS);
    bool sound = seals >= 0 && seals & F_SEAL_SHRINK && fstat(fd, &about) == 0 &&
                 (uint64_t)about.st_size >= import->note.memory_bytes;
    void *mapping = sound ? mmap(NULL, import->note.memory_bytes, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    const char *why = sound ? strerror(errno) : "it is not sealed, or is smaller than the job said";
    close(fd);
    if (mapping == MAP_FAILED)
        return tp_fail(TP_ERROR_INVALID, "the frame's shared memory cannot be mapped: %s", why);
    import->mapping = mapping;
    return TP_OK;
}

static tp_status import_image(tp_import *import, int fd, tp_gpu *gpu)
{
    const tp_frame_note *note = &import->note;
    tp_image_desc desc = {sizeof desc, import->format->id, note->width, note->height, 1, TP_USUAL_IMAGE_USAGE};
    import->gpu = tp_gpu_retain(gpu);
    import->image = (tp_image){.shared = {.is_image = true, .layout = VK_IMAGE_LAYOUT_GENERAL}, .desc = desc};
    return tp_gpu_image_import(gpu, &import->image.vk, &desc,
                               note->linear ? TP_MEMORY_EXPORTABLE_LINEAR : TP_MEMORY_EXPORTABLE,
                               (tp_foreign_memory){fd, note->memory_bytes, note->memory_type});
}

static tp_status copy_rows(tp_link *link, const tp_import *import, const tp_tiling *tiling, tp_context *context)
{
    if (!link->copy || link->copy->shared.context != context || !tp_image_holds(link->copy, tiling)) {
        tp_image *image;
        TP_TRY(tp_image_create_lazy(
            context, tiling, (VkExtent2D){tp_tiling_extent(tiling).width, tp_tiling_extent(tiling).height}, &image));
        tp_image_destroy(link->copy);
        link->copy = image;
    }
    size_t texel = tp_format_bytes(import->format);
    for (size_t y = 0; y < tp_tiling_extent(tiling).height; y++)
        memcpy(link->copy->face.texels + y * link->copy->face.row_pitch,
               import->mapping + y * import->note.width * texel, tp_tiling_extent(tiling).width * texel);
    return TP_OK;
}

static tp_status take_memory(tp_import *import, const tp_packet *packet, int fd, tp_gpu *gpu)
{
    const tp_frame_note *note = &packet->message.frame;
    tp_import made = {*note, tp_tiling_format(&packet->tiling)};
    tp_status status = note->device == TP_DEVICE_CPU ? map_memory(&made, fd) : import_image(&made, fd, gpu);
    forget(status == TP_OK ? import : &made);
    if (status == TP_OK)
        *import = made;
    return status;
}

tp_status tp_link_keep(tp_link *link, tp_packet *packet, tp_context *context, uint32_t family)
{
    const tp_frame_note *note = &packet->message.frame;
    tp_import *import = &link->imports[note->slot];
    int fd = packet->fd;
    packet->fd = -1;
    /* The job lends no slot that is still kept, whose image the last frame needs if this one fails. */
    tp_status status = packet->message.kind != TP_FRAME || note->number <= link->kept.number ||
                               (link->kept.number && note->slot == link->kept.slot)
                           ? tp_fail(TP_ERROR_INVALID, "the job sent something other than a new frame")
                           : tp_context_check_tiling(context, &packet->tiling);
    if (status != TP_OK && fd >= 0)
        close(fd);
    TP_TRY(status);
    if (fd >= 0)
        TP_TRY(take_memory(import, packet, fd, context->gpu));
    if (import->note.memory_id != note->memory_id || import->note.width != note->width ||
        import->note.height != note->height || import->format != tp_tiling_format(&packet->tiling) ||
        (import->gpu && import->gpu != context->gpu))
        return tp_fail(TP_ERROR_INVALID, "the job sent a frame that is not in the memory that it named");
    if (import->mapping)
        TP_TRY(copy_rows(link, import, &packet->tiling, context));

    link->kept = *note;
    link->frame = (tp_frame){
        .context = context,
        .open = true,
        .on_vulkan = true,
        .foreign = !import->mapping,
        .objects = {.images = {import->mapping ? link->copy : &import->image}, .image_count = 1},
        .has_tiling = true,
        .tiling = packet->tiling,
        .number = note->number,
    };
    tp_frame_prepare_barriers(&link->frame, family);
    return TP_OK;
}

void tp_link_finish(tp_link *link)
{
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        forget(&link->imports[slot]);
    tp_image_destroy(link->copy);
    if (link->socket >= 0)
        close(link->socket);
    *link = (tp_link){.socket = -1};
}

bool tp_context_suits_note(const tp_context *context, const tp_frame_note *note)
{
    const tp_gpu *gpu = context->gpu;
    return note->device == TP_DEVICE_CPU ||
           (!gpu->lacks_for_cuda && memcmp(gpu->physical.uuid, note->device_uuid, VK_UUID_SIZE) == 0 &&
            memcmp(gpu->physical.driver_uuid, note->driver_uuid, VK_UUID_SIZE) == 0);
}

tp_status tp_context_for_note(const tp_frame_note *note, tp_context **context)
{
    TP_TRY(tp_context_create_for_cpu(note->device == TP_DEVICE_CPU ? NULL : note->device_uuid, context));
    if (tp_context_suits_note(*context, note))
        return TP_OK;
    tp_context_destroy(*context);
    *context = NULL;
    return tp_fail(TP_ERROR_UNSUPPORTED,
                   "the job's GPU has another Vulkan driver than the one that this process finds");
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
