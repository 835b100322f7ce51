/* A tab's keys and mouse. */
#ifndef INPUT_H
#define INPUT_H

#include "reply.h"

#include <tensorpane/viewer.h>

/* Sends the viewer an event for each line of the text, which it overwrites, up to the first line that is wrong. */
reply input_apply(tp_viewer *viewer, char *text);

#endif
