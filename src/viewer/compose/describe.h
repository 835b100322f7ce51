/* Text that describes a pane. */
#pragma once

#include "picture/paint/values.h"
#include "viewer/scene/scene.h"

/* "[3, 480, 640] f32 chw" */
tp_text tp_describe_tiling(const tp_tiling *tiling);

/* A step or a plot's value, as tp_describe_value gives it for the narrowest float that holds it. */
tp_text tp_describe_number(double number, int max_characters);

/* "step 120". Unless `always` is set, it is empty for a first frame that was given no step. */
tp_text tp_describe_frame_step(const tp_scene_pane *pane, bool always);

/* "node2 rank 5", or the pid of a job that has no rank. Empty unless the pane is a feed's. To fit max_characters, the
 * host loses its start, since a cluster's names differ at their ends. */
tp_text tp_describe_job(const tp_pane_label *label, int max_characters);

/* "local shard", "tile 5", and the label's note. */
tp_text tp_describe_note(const tp_scene_pane *pane);

/* "exposure +1  viridis_r  range log". tiling is that of the pane which the status line is about, or NULL. */
tp_text tp_describe_look(const tp_user_look *look, const tp_tiling *tiling);
