/* Drawing the toolbar, the panel and an open menu. */
#pragma once

#include "viewer/compose/osd.h"
#include "viewer/scene/scene.h"

void tp_widgets_draw(tp_osd *osd, const tp_scene *scene);
