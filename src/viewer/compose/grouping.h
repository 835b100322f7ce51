/* Which of the curves in a pane share an axis. */
#pragma once

#include "viewer/scene/scene.h"

/* A member shares the axis of an earlier one, in a pane that has room for at most so many axes. */
typedef struct tp_axis_link {
    uint16_t to, room;
} tp_axis_link;

/* Gives each of the leader's members a link. Those that are alike share an axis in any room; as the room shrinks, the
 * closest of the others follow. With no memory, all share one. */
void tp_grouping_link(const tp_scene_pane *leader, tp_axis_link *links);

/* Gives each member its axis, counting in the order of the members, and returns how many axes there are. */
int tp_grouping_cut(const tp_axis_link *links, int count, int room, uint16_t *axes);
