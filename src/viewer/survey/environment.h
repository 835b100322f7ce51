/* The environment variables that a viewer obeys. The survey checks them too. */
#pragma once

#include "interop/base/base.h"

#include <tensorpane/viewer.h>

/* Checks a caller's route and frame rate, and lets TENSORPANE_ROUTE and TENSORPANE_FPS stand in for 0. It also says
 * whether TENSORPANE_PAINT is screen. */
tp_status tp_environment_apply(tp_viewer_desc *desc, bool *paint_on_screen);
