#include "viewer/scene/panes.h"

#include <string.h>

size_t tp_name_stem(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) : strlen(name);
}

void tp_pane_table_arrange(tp_pane_table *table)
{
    uint16_t sorted[TP_MAX_PANES];
    uint64_t keys[TP_MAX_PANES]; /* by pane; equal for plots that share a place, and 0 for a picture */
    uint32_t count = 0, placed = 0;
    /* The panes are nearly always in order already, which suits an insertion sort. */
    for (uint32_t pane = 0; pane < table->count; pane++) {
        const tp_pane_label *label = &table->panes[pane].label;
        if (label->hidden)
            continue;
        keys[pane] = label->kind ? tp_hash(label->name, tp_name_stem(label->name)) << 2 | label->kind : 0;
        uint32_t at = count++;
        for (; at && table->panes[sorted[at - 1]].label.order > label->order; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (uint16_t)pane;
    }
    bool has_place[TP_MAX_PANES] = {0};
    table->place_count = 0;
    for (uint32_t first = 0; first < count; first++) {
        if (has_place[first])
            continue;
        uint64_t key = keys[sorted[first]];
        for (uint32_t i = first; i < (key ? count : first + 1); i++)
            if (keys[sorted[i]] == key) {
                table->order[placed++] = sorted[i];
                has_place[i] = true;
            }
        table->places[++table->place_count] = (uint16_t)placed;
    }
}
