/* From a tensor to its pane's ring. */
#include "viewer/viewer.h"

#include <stdlib.h>
#include <string.h>

static tp_status start_locked(tp_viewer *viewer, const tp_physical *preferred)
{
    tp_display *display = &viewer->display;
    const tp_physical *draw_device;
    tp_gpu *gpu;
    tp_context *context;
    TP_TRY(tp_swapchain_find_gpu(display, preferred, &draw_device, &gpu));
    tp_status status = tp_context_create_on(gpu, -1, &context);
    tp_gpu_release(gpu);
    if (status == TP_OK)
        status = tp_presenter_create(&viewer->state, display, context, &viewer->presenter);
    if (status != TP_OK) {
        tp_context_destroy(context);
        return status;
    }
    viewer->context = context;
    viewer->draw_device = draw_device;
    return TP_OK;
}

tp_status tp_viewer_start(tp_viewer *viewer, const tp_physical *preferred)
{
    pthread_mutex_lock(&viewer->start_mutex);
    tp_status status = viewer->presenter ? TP_OK : start_locked(viewer, preferred);
    pthread_mutex_unlock(&viewer->start_mutex);
    return status;
}

static tp_status open_route(tp_viewer *viewer, tp_device_route *route)
{
    /* The first decision picks the device to start on. The second is about the one that draws, whoever started it. */
    tp_decision *decision = &route->decision;
    TP_TRY(tp_route_decide(&viewer->display, NULL, route->cuda_index, viewer->forced, decision));
    TP_TRY(tp_viewer_start(viewer, decision->draw_device));
    TP_TRY(tp_route_decide(&viewer->display, viewer->draw_device, route->cuda_index, viewer->forced, decision));
    tp_context_desc desc = {sizeof desc, route->cuda_index < 0 ? TP_DEVICE_CPU : TP_DEVICE_CUDA, route->cuda_index};
    TP_TRY(decision->route == TP_ROUTE_RELAY
               ? tp_context_create(&desc, &route->context)
               : tp_context_create_on(viewer->context->gpu, route->cuda_index, &route->context));
    tp_log(TP_LOG_INFO, "route %s: %s", tp_route_name(decision->route), decision->reason);
    return TP_OK;
}

static tp_status find_route(tp_viewer *viewer, int cuda_index, tp_stream stream, tp_device_route **out)
{
    for (*out = viewer->routes; *out; *out = (*out)->next)
        if ((*out)->cuda_index == cuda_index)
            return TP_OK;
    if (cuda_index >= 0)
        TP_TRY(tp_cuda_refuse_capture(stream));
    tp_device_route *route = tp_alloc(sizeof *route);
    if (!route)
        return TP_ERROR_MEMORY;
    *route = (tp_device_route){.next = viewer->routes, .cuda_index = cuda_index};
    tp_status status = open_route(viewer, route);
    if (status == TP_OK)
        *out = viewer->routes = route;
    else
        free(route);
    return status;
}

/* A pane appears with its first frame, so that a show that fails leaves none behind. */
static void on_write(void *user)
{
    tp_pane_ring *pane_ring = user;
    tp_viewer *viewer = pane_ring->viewer;
    tp_draw_state *state = &viewer->state;
    if (atomic_exchange(&viewer->last_route, pane_ring->route) != pane_ring->route ||
        !atomic_load(&state->mailboxes[pane_ring->pane].written)) {
        pthread_mutex_lock(&state->mutex);
        state->scene.route = pane_ring->route->decision.route;
        state->scene.pane_count = TP_MAX(state->scene.pane_count, pane_ring->pane + 1);
        tp_draw_state_unlock_changed(state);
    }
    atomic_store(&viewer->shown_at, tp_now());
    tp_draw_state_announce(state, pane_ring->pane, pane_ring->source);
}

/* Only the showing thread changes names and the count of panes, so it may read them without the mutex. */
static tp_status find_pane(tp_viewer *viewer, const char *name, uint32_t *pane)
{
    tp_draw_state *state = &viewer->state;
    for (*pane = 0; *pane < state->scene.pane_count; ++*pane)
        if (strcmp(state->scene.panes[*pane].name, name) == 0)
            return TP_OK;
    size_t length = strnlen(name, TP_MAX_NAME + 1);
    if (length > TP_MAX_NAME)
        return tp_fail(TP_ERROR_LIMIT, "the name is longer than %d bytes", TP_MAX_NAME);
    if (*pane == TP_MAX_PANES)
        return tp_fail(TP_ERROR_LIMIT, "a window has at most %d panes", TP_MAX_PANES);
    pthread_mutex_lock(&state->mutex);
    memcpy(state->scene.panes[*pane].name, name, length + 1);
    pthread_mutex_unlock(&state->mutex);
    return TP_OK;
}

static tp_status find_pane_ring(tp_viewer *viewer, uint32_t pane, const tp_device_route *route, tp_pane_ring **out)
{
    for (*out = viewer->pane_rings; *out; *out = (*out)->next)
        if ((*out)->pane == pane && (*out)->route == route)
            return TP_OK;
    tp_pane_ring *pane_ring = tp_alloc(sizeof *pane_ring);
    if (!pane_ring)
        return TP_ERROR_MEMORY;
    *pane_ring = (tp_pane_ring){viewer->pane_rings, viewer, pane, route};
    tp_gpu *gpu = route->context->gpu;
    bool relayed = route->decision.route == TP_ROUTE_RELAY;
    tp_status status = tp_ring_source_create(route->context, (relayed ? gpu->transfer : gpu->work)->family,
                                             &pane_ring->ring, &pane_ring->source);
    if (status == TP_OK && relayed)
        status = tp_source_add_relay(&pane_ring->source, gpu, viewer->context);
    if (status != TP_OK) {
        if (pane_ring->source)
            pane_ring->source->destroy(pane_ring->source);
        free(pane_ring);
        return status;
    }
    pane_ring->ring->on_write = on_write;
    pane_ring->ring->user = pane_ring;
    *out = viewer->pane_rings = pane_ring;
    return TP_OK;
}

/* The ring for a tiling from that device. */
static tp_status find_ring(tp_viewer *viewer, const char *name, const tp_tiling *tiling, int cuda_index,
                           tp_stream stream, tp_ring **ring)
{
    uint32_t pane;
    tp_device_route *route;
    tp_pane_ring *pane_ring;
    if (viewer->watch)
        return tp_fail(TP_ERROR_STATE, "a viewer that watches feeds cannot be shown tensors as well");
    TP_TRY(find_pane(viewer, name, &pane));
    TP_TRY(find_route(viewer, cuda_index, stream, &route));
    TP_TRY(tp_context_check_tiling(viewer->context, tiling));
    TP_TRY(find_pane_ring(viewer, pane, route, &pane_ring));
    TP_TRY(tp_viewer_record_pane(viewer, pane));
    /* What this ring still holds is older than what the pane has had from another. */
    if (pane_ring->source != atomic_load(&viewer->state.mailboxes[pane].source))
        tp_ring_skip(pane_ring->ring);
    *ring = pane_ring->ring;
    return TP_OK;
}

tp_status tp_viewer_show_as(tp_viewer *viewer, const char *name, const tp_tensor *tensor, const tp_picture *picture,
                            tp_stream stream)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(name);
    tp_tiling tiling;
    tp_ring *ring;
    int cuda_index;
    TP_TRY(tp_tiling_init(&tiling, tensor, picture));
    TP_TRY(tp_tensor_locate(tensor, &cuda_index));
    TP_TRY(find_ring(viewer, name, &tiling, cuda_index, stream, &ring));
    return tp_ring_write_tiling(ring, &tiling, tensor, stream);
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
    tp_tiling tiling;
    tp_ring *ring;
    TP_TRY(tp_tiling_init_for_surface(&tiling, shape, picture));
    TP_TRY(find_ring(viewer, "", &tiling, shape->device == TP_DEVICE_CPU ? -1 : TP_MAX(shape->device_index, 0), stream,
                     &ring));
    return tp_ring_begin_tiling(ring, &tiling, stream, frame);
}

void tp_viewer_close_routes(tp_viewer *viewer)
{
    for (tp_pane_ring *pane_ring; (pane_ring = viewer->pane_rings); free(pane_ring)) {
        viewer->pane_rings = pane_ring->next;
        pane_ring->source->destroy(pane_ring->source);
    }
    for (tp_device_route *route; (route = viewer->routes); free(route)) {
        viewer->routes = route->next;
        tp_context_destroy(route->context);
    }
}
