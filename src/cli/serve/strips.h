/* One JPEG from several threads. */
#pragma once

#include "encoder.h"

/* The compressors start as NULL, and the caller destroys them. */
reply compress_in_strips(void *compressors[MAX_STRIPS], band pixels, int quality);
