/* doctor's trials, with a CUDA tensor if `cuda` is set. Each returns NULL, or why it failed. */
#pragma once

#include "cli.h"

/* The first takes one frame across with no window. The second opens one, and prints what happens. */
const char *cli_try_frame(bool cuda);
const char *cli_try_window(bool cuda, tp_route route);
