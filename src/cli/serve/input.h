/* A tab's keys and mouse. */
#pragma once

#include "reply.h"

#include <tensorpane/viewer.h>

/* Sends the viewer an event for each line of the text, which it overwrites, up to the first line that is wrong.
 * If the user has asked for a file, the reply names the request that fetches it. */
reply input_apply(tp_viewer *viewer, char *text);
