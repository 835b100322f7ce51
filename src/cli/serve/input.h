/* A tab's keys and mouse. */
#pragma once

#include "reply.h"

#include <tensorpane/viewer.h>

/* Sends the viewer an event for each line of the text, which it overwrites, up to the first line that is wrong. */
reply input_apply(tp_viewer *viewer, char *text);
