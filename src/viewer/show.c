/* From a tensor to its pane's ring. */
#include "viewer/viewer.h"

#include <stdlib.h>
#include <string.h>

static tp_status start_locked(tp_viewer *viewer, const tp_physical *wished)
{
    tp_display *display = &viewer->display;
    const tp_physical *drawer;
    tp_gpu *gpu;
    tp_context *context;
    TP_TRY(tp_swapchain_find_gpu(display, wished, &drawer, &gpu));
    tp_status status = tp_context_create_on(gpu, -1, &context);
    tp_gpu_release(gpu);
    if (status == TP_OK)
        status = tp_presenter_create(&viewer->board, display, context, &viewer->presenter);
    if (status != TP_OK) {
        tp_context_destroy(context);
        return status;
    }
    viewer->context = context;
    viewer->drawer = drawer;
    return TP_OK;
}

tp_status tp_viewer_start(tp_viewer *viewer, const tp_physical *wished)
{
    pthread_mutex_lock(&viewer->start_mutex);
    tp_status status = viewer->presenter ? TP_OK : start_locked(viewer, wished);
    pthread_mutex_unlock(&viewer->start_mutex);
    return status;
}

static tp_status open_lane(tp_viewer *viewer, tp_lane *lane)
{
    /* The first decision picks the device to start on. The second is about the one that draws, whoever started it. */
    tp_decision *decision = &lane->decision;
    TP_TRY(tp_route_decide(&viewer->display, NULL, lane->cuda_index, viewer->forced, decision));
    TP_TRY(tp_viewer_start(viewer, decision->drawer));
    TP_TRY(tp_route_decide(&viewer->display, viewer->drawer, lane->cuda_index, viewer->forced, decision));
    tp_context_desc desc = {sizeof desc, lane->cuda_index < 0 ? TP_DEVICE_CPU : TP_DEVICE_CUDA, lane->cuda_index};
    TP_TRY(decision->route == TP_ROUTE_RELAY
               ? tp_context_create(&desc, &lane->context)
               : tp_context_create_on(viewer->context->gpu, lane->cuda_index, &lane->context));
    tp_log(TP_LOG_INFO, "route %s: %s", tp_route_name(decision->route), decision->reason);
    return TP_OK;
}

static tp_status find_lane(tp_viewer *viewer, int cuda_index, tp_stream stream, tp_lane **out)
{
    for (*out = viewer->lanes; *out; *out = (*out)->next)
        if ((*out)->cuda_index == cuda_index)
            return TP_OK;
    if (cuda_index >= 0)
        TP_TRY(tp_cuda_refuse_capture(stream));
    tp_lane *lane = tp_alloc(sizeof *lane);
    if (!lane)
        return TP_ERROR_MEMORY;
    *lane = (tp_lane){.next = viewer->lanes, .cuda_index = cuda_index};
    tp_status status = open_lane(viewer, lane);
    if (status == TP_OK)
        *out = viewer->lanes = lane;
    else
        free(lane);
    return status;
}

/* A pane appears with its first frame, so that a show that fails leaves none behind. */
static void on_write(void *user)
{
    tp_inlet *inlet = user;
    tp_viewer *viewer = inlet->viewer;
    tp_board *board = &viewer->board;
    if (atomic_exchange(&viewer->last_lane, inlet->lane) != inlet->lane ||
        !atomic_load(&board->mailboxes[inlet->pane].written)) {
        pthread_mutex_lock(&board->mutex);
        board->stage.route = inlet->lane->decision.route;
        board->stage.pane_count = TP_MAX(board->stage.pane_count, inlet->pane + 1);
        tp_board_unlock_changed(board);
    }
    atomic_store(&viewer->shown_at, tp_now());
    tp_board_announce(board, inlet->pane, inlet->source);
}

/* Only the showing thread changes names and the count of panes, so it may read them without the mutex. */
static tp_status find_pane(tp_viewer *viewer, const char *name, uint32_t *pane)
{
    tp_board *board = &viewer->board;
    for (*pane = 0; *pane < board->stage.pane_count; ++*pane)
        if (strcmp(board->stage.panes[*pane].name, name) == 0)
            return TP_OK;
    size_t length = strnlen(name, TP_MAX_NAME + 1);
    if (length > TP_MAX_NAME)
        return tp_fail(TP_ERROR_LIMIT, "the name is longer than %d bytes", TP_MAX_NAME);
    if (*pane == TP_MAX_PANES)
        return tp_fail(TP_ERROR_LIMIT, "a window has at most %d panes", TP_MAX_PANES);
    pthread_mutex_lock(&board->mutex);
    memcpy(board->stage.panes[*pane].name, name, length + 1);
    pthread_mutex_unlock(&board->mutex);
    return TP_OK;
}

static tp_status find_inlet(tp_viewer *viewer, uint32_t pane, const tp_lane *lane, tp_inlet **out)
{
    for (*out = viewer->inlets; *out; *out = (*out)->next)
        if ((*out)->pane == pane && (*out)->lane == lane)
            return TP_OK;
    tp_inlet *inlet = tp_alloc(sizeof *inlet);
    if (!inlet)
        return TP_ERROR_MEMORY;
    *inlet = (tp_inlet){viewer->inlets, viewer, pane, lane};
    tp_gpu *gpu = lane->context->gpu;
    bool relayed = lane->decision.route == TP_ROUTE_RELAY;
    tp_status status = tp_ring_source_create(lane->context, (relayed ? gpu->transfer : gpu->work)->family, &inlet->ring,
                                             &inlet->source);
    if (status == TP_OK && relayed)
        status = tp_source_add_relay(&inlet->source, gpu, viewer->context);
    if (status != TP_OK) {
        if (inlet->source)
            inlet->source->destroy(inlet->source);
        free(inlet);
        return status;
    }
    inlet->ring->on_write = on_write;
    inlet->ring->user = inlet;
    *out = viewer->inlets = inlet;
    return TP_OK;
}

tp_status tp_viewer_await_recorded(tp_viewer *viewer, uint32_t pane)
{
    tp_board *board = &viewer->board;
    tp_mailbox *mailbox = &board->mailboxes[pane];
    uint64_t deadline = tp_deadline(2 * TP_PATIENCE_MS);
    tp_status status = TP_OK;
    pthread_mutex_lock(&board->mutex);
    while (status == TP_OK && (status = tp_board_failure(board)) == TP_OK && board->stage.recording &&
           atomic_load(&mailbox->drawn) < atomic_load(&mailbox->written))
        if (!tp_cond_wait_until(&board->answered, &board->mutex, deadline))
            status = tp_fail(TP_ERROR_TIMEOUT, "the recording is still waiting for the last frame's stream");
    pthread_mutex_unlock(&board->mutex);
    return status;
}

/* The ring for a sheet from that device. */
static tp_status find_ring(tp_viewer *viewer, const char *name, const tp_sheet *sheet, int cuda_index, tp_stream stream,
                           tp_ring **ring)
{
    uint32_t pane;
    tp_lane *lane;
    tp_inlet *inlet;
    if (viewer->watch)
        return tp_fail(TP_ERROR_STATE, "a viewer that watches feeds cannot be shown tensors as well");
    TP_TRY(find_pane(viewer, name, &pane));
    TP_TRY(find_lane(viewer, cuda_index, stream, &lane));
    TP_TRY(tp_context_check_sheet(viewer->context, sheet));
    TP_TRY(find_inlet(viewer, pane, lane, &inlet));
    if (viewer->recording)
        TP_TRY(tp_viewer_await_recorded(viewer, pane));
    /* What this ring still holds is older than what the pane has had from another. */
    if (inlet->source != atomic_load(&viewer->board.mailboxes[pane].source))
        tp_ring_skip(inlet->ring);
    *ring = inlet->ring;
    return TP_OK;
}

tp_status tp_viewer_show_as(tp_viewer *viewer, const char *name, const tp_tensor *tensor, const tp_picture *picture,
                            tp_stream stream)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(name);
    tp_sheet sheet;
    tp_ring *ring;
    int cuda_index;
    TP_TRY(tp_sheet_init(&sheet, tensor, picture));
    TP_TRY(tp_tensor_locate(tensor, &cuda_index));
    TP_TRY(find_ring(viewer, name, &sheet, cuda_index, stream, &ring));
    return tp_ring_write_sheet(ring, &sheet, tensor, stream);
}

tp_status tp_viewer_show(tp_viewer *viewer, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream)
{
    TP_ENTER();
    return tp_viewer_show_as(viewer, "", tensor, picture, stream);
}

tp_status tp_viewer_begin(tp_viewer *viewer, const tp_tensor *shape, const tp_picture *picture, tp_stream stream,
                          tp_frame **frame)
{
    TP_ENTER();
    TP_REQUIRE(frame);
    *frame = NULL;
    TP_REQUIRE(viewer);
    tp_sheet sheet;
    tp_ring *ring;
    TP_TRY(tp_sheet_init_for_surface(&sheet, shape, picture));
    TP_TRY(find_ring(viewer, "", &sheet, shape->device == TP_DEVICE_CPU ? -1 : TP_MAX(shape->device_index, 0), stream,
                     &ring));
    return tp_ring_begin_sheet(ring, &sheet, stream, frame);
}

void tp_viewer_close_lanes(tp_viewer *viewer)
{
    for (tp_inlet *inlet; (inlet = viewer->inlets); free(inlet)) {
        viewer->inlets = inlet->next;
        inlet->source->destroy(inlet->source);
    }
    for (tp_lane *lane; (lane = viewer->lanes); free(lane)) {
        viewer->lanes = lane->next;
        tp_context_destroy(lane->context);
    }
}
