/* Complete-linkage clustering, so that a ladder of sizes does not end up on one axis. */
#include "viewer/compose/grouping.h"

#include "viewer/compose/magnitude.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In powers of ten. One name from several jobs may be twice as far apart. */
static const float ALIKE = 1;

/* A cluster goes by its first member. */
typedef struct cluster {
    tp_magnitude magnitude;
    bool open;   /* it has a size, and has not joined an earlier one */
    int nearest; /* of the later ones that are open; 0 if there is none */
} cluster;

typedef struct clustering {
    int count;
    cluster *clusters;
    float *distances;
} clustering;

static float *distance(const clustering *self, int a, int b)
{
    return &self->distances[TP_MIN(a, b) * self->count + TP_MAX(a, b)];
}

static void find_nearest(clustering *self, int a)
{
    int best = 0;
    for (int b = a + 1; b < self->count; b++)
        if (self->clusters[b].open && (!best || *distance(self, a, b) < *distance(self, a, best)))
            best = b;
    self->clusters[a].nearest = best;
}

/* The earlier of the two clusters that are closest. There are at least two. */
static int find_closest(const clustering *self)
{
    int best = 0;
    float least = INFINITY;
    for (int a = 0; a < self->count; a++) {
        const cluster *each = &self->clusters[a];
        if (each->open && each->nearest && *distance(self, a, each->nearest) < least)
            least = *distance(self, best = a, each->nearest);
    }
    return best;
}

static void merge(clustering *self, int a, int b)
{
    self->clusters[b].open = false;
    for (int other = 0; other < self->count; other++)
        *distance(self, a, other) = TP_MAX(*distance(self, a, other), *distance(self, b, other));
    for (int other = 0; other < b; other++) {
        const cluster *each = &self->clusters[other];
        if (each->open && (each->nearest == a || each->nearest == b))
            find_nearest(self, other);
    }
}

static void link_members(clustering *self, const tp_scene_pane *members, tp_axis_link *links)
{
    cluster *clusters = self->clusters;
    int open = 0;
    for (int b = 0; b < self->count; b++) {
        tp_magnitude_measure(&clusters[b].magnitude, members[b].points, members->tiling.kind == TP_FRAME_CURVE);
        if (!(clusters[b].open = clusters[b].magnitude.stages))
            continue;
        open++;
        for (int a = 0; a < b; a++)
            if (clusters[a].open)
                *distance(self, a, b) = (float)tp_magnitude_distance(&clusters[a].magnitude, &clusters[b].magnitude) /
                                        (strcmp(members[a].label.name, members[b].label.name) == 0 ? 2.f : 1.f);
    }
    for (int a = 0; a < self->count; a++)
        find_nearest(self, a);
    for (; open > 1; open--) {
        int a = find_closest(self), b = clusters[a].nearest;
        links[b] = (tp_axis_link){(uint16_t)a, *distance(self, a, b) <= ALIKE ? UINT16_MAX : (uint16_t)(open - 1)};
        merge(self, a, b);
    }
}

void tp_grouping_link(const tp_scene_pane *leader, tp_axis_link *links)
{
    size_t count = leader->members;
    /* A member with no size needs no axis, and stays on the first. */
    for (size_t i = 0; i < count; i++)
        links[i] = (tp_axis_link){0, UINT16_MAX};
    if (count < 2)
        return;
    clustering self = {(int)count, tp_alloc(count * sizeof(cluster)), tp_alloc(count * count * sizeof(float))};
    if (self.clusters && self.distances)
        link_members(&self, leader, links);
    free(self.clusters);
    free(self.distances);
}

int tp_grouping_cut(const tp_axis_link *links, int count, int room, uint16_t *axes)
{
    int made = 0;
    for (int i = 0; i < count; i++)
        axes[i] = i && room <= links[i].room ? axes[links[i].to] : (uint16_t)made++;
    return made;
}
