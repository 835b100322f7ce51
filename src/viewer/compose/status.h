/* What belongs to the whole window: the status line, and the help page. */
#pragma once

#include "viewer/compose/osd.h"
#include "viewer/scene/scene.h"

/* readout describes what is under the cursor, and may be empty. */
void tp_status_line_draw(tp_osd *osd, const tp_scene *scene, const char *readout);

void tp_help_draw(tp_osd *osd, const tp_scene *scene);
