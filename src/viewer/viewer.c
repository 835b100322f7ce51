/* The viewer's public calls. */
#include "viewer/viewer.h"

#include <stdlib.h>

enum { USUAL_WIDTH = 1280, USUAL_HEIGHT = 720, LARGEST_WINDOW = 16384 };

static tp_status open_window(tp_viewer *viewer, const tp_viewer_desc *desc)
{
    const tp_physical *any;
    TP_TRY(tp_display_init(&viewer->display, desc->width ? desc->width : USUAL_WIDTH,
                           desc->height ? desc->height : USUAL_HEIGHT, desc->title ? desc->title : "tensorpane"));
    TP_TRY(tp_display_choose(&viewer->display, NULL, &any));
    tp_window_show(viewer->display.window);
    return TP_MIN(tp_viewer_poll(viewer), TP_OK);
}

tp_status tp_viewer_create(const tp_viewer_desc *user_desc, tp_viewer **out)
{
    TP_REQUIRE(out);
    *out = NULL;
    tp_viewer_desc desc;
    TP_TRY(tp_desc_read(&desc, sizeof desc, user_desc, "tp_viewer_desc"));
    TP_TRY(tp_route_resolve(&desc.route));
    if (desc.width > LARGEST_WINDOW || desc.height > LARGEST_WINDOW)
        return tp_fail(TP_ERROR_LIMIT, "the window would be %ux%u; the limit is %d a side", desc.width, desc.height,
                       LARGEST_WINDOW);
    tp_viewer *viewer = tp_alloc(sizeof *viewer);
    if (!viewer)
        return TP_ERROR_MEMORY;
    viewer->forced = desc.route;
    pthread_mutex_init(&viewer->board.mutex, NULL);
    tp_cond_init(&viewer->board.changed);
    tp_status status = open_window(viewer, &desc);
    if (status == TP_OK)
        *out = viewer;
    else
        tp_viewer_destroy(viewer);
    return status;
}

void tp_viewer_destroy(tp_viewer *viewer)
{
    if (!viewer || !tp_presenter_destroy(viewer->presenter))
        return;
    while (viewer->lanes) {
        tp_lane *lane = viewer->lanes;
        viewer->lanes = lane->next;
        lane->source->destroy(lane->source);
        free(lane);
    }
    /* A ring that had to be leaked keeps the device, and that must keep the instance. */
    if (viewer->context && atomic_load(&viewer->context->gpu->references) + atomic_load(&viewer->context->references) > 2)
        viewer->display.instance.owned = false;
    tp_context_destroy(viewer->context);
    tp_display_finish(&viewer->display);
    pthread_cond_destroy(&viewer->board.changed);
    pthread_mutex_destroy(&viewer->board.mutex);
    free(viewer);
}

tp_status tp_viewer_wait(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_REQUIRE(viewer);
    tp_board *board = &viewer->board;
    tp_window_state window = tp_window_pump(viewer->display.window, timeout_ms);
    pthread_mutex_lock(&board->mutex);
    const tp_window_state *was = &board->window;
    if (window.damage != was->damage || window.visible != was->visible || window.size.width != was->size.width ||
        window.size.height != was->size.height) {
        board->dirty = true;
        pthread_cond_broadcast(&board->changed);
    }
    board->window = window;
    tp_status status = window.closed ? TP_CLOSED : TP_OK;
    if (board->failure)
        status = tp_fail(board->failure, "the window can no longer be drawn: %s", board->failure_text);
    pthread_mutex_unlock(&board->mutex);
    atomic_store(&viewer->period, window.visible && status == TP_OK ? 1000000000 / window.refresh_hz : 0);
    return status;
}

tp_status tp_viewer_poll(tp_viewer *viewer)
{
    return tp_viewer_wait(viewer, 0);
}

static tp_status start_drawing(tp_viewer *viewer, const tp_physical *drawer)
{
    tp_display *display = &viewer->display;
    tp_instance borrowed = display->instance;
    borrowed.owned = false;
    tp_gpu *gpu;
    tp_context *context;
    TP_TRY(tp_gpu_create(&borrowed, drawer, &display->presents[drawer - display->physicals->devices].family, &gpu));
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

static tp_status create_lane_context(const tp_lane *lane, tp_context **context)
{
    tp_context *drawing = lane->viewer->context;
    tp_context_desc desc = {sizeof desc, lane->cuda_index < 0 ? TP_DEVICE_CPU : TP_DEVICE_CUDA, lane->cuda_index};
    if (lane->decision.route == TP_ROUTE_RELAY)
        return tp_context_create(&desc, context);
    return tp_context_create_on(drawing->gpu, lane->cuda_index, context);
}

static void on_write(void *user)
{
    tp_lane *lane = user;
    tp_viewer *viewer = lane->viewer;
    atomic_store(&viewer->last_lane, lane);
    atomic_fetch_add(&viewer->frames_shown, 1);
    atomic_store(&viewer->shown_at, tp_now());
    tp_board_announce(&viewer->board, lane->source);
}

static tp_status open_lane(tp_viewer *viewer, tp_lane *lane)
{
    tp_decision *decision = &lane->decision;
    TP_TRY(tp_route_decide(&viewer->display, viewer->drawer, lane->cuda_index, viewer->forced, decision));
    if (!viewer->drawer)
        TP_TRY(start_drawing(viewer, decision->drawer));
    tp_context *context;
    TP_TRY(create_lane_context(lane, &context));
    tp_status status = tp_ring_source_create(context, decision->route == TP_ROUTE_RELAY ? viewer->context : NULL,
                                             &lane->ring, &lane->source);
    tp_context_destroy(context);
    TP_TRY(status);
    lane->ring->on_write = on_write;
    lane->ring->user = lane;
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
    *lane = (tp_lane){.next = viewer->lanes, .viewer = viewer, .cuda_index = cuda_index};
    tp_status status = open_lane(viewer, lane);
    if (status == TP_OK)
        *out = viewer->lanes = lane;
    else
        free(lane);
    return status;
}

/* The ring for a sheet from that device. */
static tp_status find_ring(tp_viewer *viewer, const tp_sheet *sheet, int cuda_index, tp_stream stream, tp_ring **ring)
{
    tp_lane *lane;
    TP_TRY(find_lane(viewer, cuda_index, stream, &lane));
    TP_TRY(tp_context_check_sheet(viewer->context, sheet));
    /* What this lane still holds is older than what the window has had from another. */
    if (lane != atomic_load(&viewer->last_lane))
        tp_ring_skip(lane->ring);
    *ring = lane->ring;
    return TP_OK;
}

tp_status tp_viewer_show(tp_viewer *viewer, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream)
{
    TP_REQUIRE(viewer);
    tp_sheet sheet;
    tp_ring *ring;
    int cuda_index;
    TP_TRY(tp_sheet_init(&sheet, tensor, picture));
    TP_TRY(tp_tensor_locate(tensor, &cuda_index));
    TP_TRY(find_ring(viewer, &sheet, cuda_index, stream, &ring));
    return tp_ring_write_sheet(ring, &sheet, tensor, stream);
}

tp_status tp_viewer_begin(tp_viewer *viewer, const tp_tensor *shape, const tp_picture *picture, tp_stream stream,
                          tp_frame **frame)
{
    TP_REQUIRE(frame);
    *frame = NULL;
    TP_REQUIRE(viewer);
    tp_sheet sheet;
    tp_ring *ring;
    TP_TRY(tp_sheet_init_for_surface(&sheet, shape, picture));
    TP_TRY(find_ring(viewer, &sheet, shape->device == TP_DEVICE_CPU ? -1 : TP_MAX(shape->device_index, 0), stream, &ring));
    return tp_ring_begin_sheet(ring, &sheet, stream, frame);
}

bool tp_viewer_wanted(tp_viewer *viewer)
{
    /* By the clock, since the caller's thread may be far ahead of the frames that reach the window. */
    uint64_t period = viewer ? atomic_load(&viewer->period) : 0;
    return period && tp_now() >= atomic_load(&viewer->shown_at) + period;
}

tp_status tp_viewer_set_title(tp_viewer *viewer, const char *title)
{
    TP_REQUIRE(viewer);
    TP_REQUIRE(title);
    tp_window_set_title(viewer->display.window, title);
    return TP_OK;
}

tp_status tp_viewer_get_info(tp_viewer *viewer, tp_viewer_info *info)
{
    TP_REQUIRE(viewer);
    TP_REQUIRE(info);
    const tp_lane *lane = atomic_load(&viewer->last_lane);
    pthread_mutex_lock(&viewer->board.mutex);
    tp_viewer_info ours = {
        .route = lane ? lane->decision.route : TP_ROUTE_AUTO,
        .route_reason = lane ? lane->decision.reason : "no tensor has been shown yet",
        .frames_shown = atomic_load(&viewer->frames_shown),
        .frames_drawn = viewer->board.frames_drawn,
        .width = viewer->board.window.size.width,
        .height = viewer->board.window.size.height,
    };
    pthread_mutex_unlock(&viewer->board.mutex);
    return tp_desc_write(info, &ours, sizeof ours, "tp_viewer_info");
}
