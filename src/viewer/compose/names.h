/* The text that a picture brings with it: the labels of boxes, and the names of rows, columns and tiles. */
#pragma once

#include "viewer/compose/chrome.h"

void tp_names_draw(tp_osd *osd, const tp_scene_pane *pane, const tp_pane_report *report);
