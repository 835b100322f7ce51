/* The frame that a tp_feed keeps, as pixels or as values. */
#include "feed/watch/feed.h"

#include "picture/snapshot/snapshot.h"

#include "texel.h"

#include <stdlib.h>

static tp_status check_has_frame(const tp_feed *feed)
{
    return feed->painter || feed->series.count
               ? TP_OK
               : tp_fail(TP_ERROR_STATE, "the feed has no frame yet; tp_feed_next waits for one");
}

tp_status tp_feed_render(tp_feed *feed, uint8_t *rgba, size_t bytes)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(rgba);
    TP_TRY(check_has_frame(feed));
    if (feed->subscription.kept.tiling.kind != TP_FRAME_PICTURE)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the feed is a plot, which only a viewer draws; tp_feed_read gives its points");
    return tp_painter_render_frame(feed->painter, &feed->subscription.kept, rgba, bytes);
}

tp_status tp_feed_snapshot(tp_feed *feed, tp_snapshot **out)
{
    TP_ENTER();
    TP_REQUIRE_OUT(out, "snapshot");
    TP_REQUIRE(feed);
    TP_TRY(check_has_frame(feed));
    const tp_pane_copy about = {.name = "", .host = "", .problem = feed->problem};
    tp_snapshot *made;
    TP_TRY(tp_snapshot_create(1, &made));
    tp_status status = tp_snapshot_add(made, &about, &feed->series, &feed->subscription.kept, &feed->relay);
    TP_TRY_OR(status == TP_OK ? tp_snapshot_unpack(made) : status, tp_snapshot_destroy(made));
    *out = made;
    return TP_OK;
}

/* Gives a line its indices. */
static tp_status read_line(tp_feed *feed, const tp_tensor *line, tp_tensor *tensor)
{
    uint32_t size = (uint32_t)tp_dtype_size(line->dtype);
    double *pair = feed->pairs = tp_alloc((size_t)line->shape[0] * 2 * sizeof *pair);
    if (!pair)
        return TP_ERROR_MEMORY;
    *tensor = tp_tensor_cpu(pair, TP_F64, 2, (int64_t[]){line->shape[0], 2});
    for (int64_t i = 0; i < line->shape[0]; i++, pair += 2) {
        pair[0] = (double)i;
        pair[1] = tp_number_load(line->dtype, (const char *)line->data + i * size, size);
    }
    return TP_OK;
}

tp_status tp_feed_read(tp_feed *feed, tp_tensor *tensor)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(tensor);
    tp_snapshot_destroy(feed->read);
    free(feed->pairs);
    feed->pairs = NULL;
    TP_TRY(tp_feed_snapshot(feed, &feed->read));
    const tp_pane_copy *pane = *tp_snapshot_panes(feed->read);
    if (pane->kind == TP_PANE_LINE && pane->tensor.ndim == 1)
        return read_line(feed, &pane->tensor, tensor);
    if (pane->picture->mask)
        tp_warn_once("", "the mask is left out", "the values are the frame's own; tp_feed_snapshot gives the mask too");
    *tensor = pane->tensor;
    return TP_OK;
}
