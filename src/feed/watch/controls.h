/* A job's controls, through a link. */
#pragma once

#include "feed/controls/table.h"
#include "feed/watch/link.h"

/* For tp_controls.send. */
bool tp_link_send_change(void *link, const tp_change *change);

/* Puts a CONTROL into a table. Call tp_controls_forget before the link is released. */
tp_status tp_link_mirror_control(tp_link *link, const tp_message *message, tp_controls *controls);
