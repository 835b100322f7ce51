/* Other machines, as a watcher sees them. Each has a thread, which runs its command, serves the bridge over it, and
 * starts it again when it ends. Any thread may call these. */
#pragma once

#include "feed/wire/sockets.h"

#include <tensorpane/feed.h>

typedef struct tp_remote tp_remote;

/* Each accepts NULL, which has no machines. A reference keeps a machine's memory; tp_remotes_destroy ends its link. */
tp_remote *tp_remotes_at(const tp_remotes *remotes, uint32_t index); /* NULL past the last */
void tp_remote_retain(tp_remote *remote);
void tp_remote_release(tp_remote *remote);

/* A number for addresses, from 1. This process never reuses one. */
uint32_t tp_remote_id(const tp_remote *remote);

/* Gives a reference to the machine with that id, or NULL if it has been destroyed. */
tp_remote *tp_remote_find(uint32_t id);

/* Blocks until the first try at the link has an outcome. Fails, with the cause, if the link is down. */
tp_status tp_remote_await(tp_remote *remote);

/* The same without blocking: TP_OK until the first try has failed. */
tp_status tp_remote_check(tp_remote *remote);

/* Calls visit with the name of each job's socket. Returns false, with no call, if the link is down. */
bool tp_remote_scan(tp_remote *remote, void (*visit)(void *user, const char *name), void *user);

/* Gives a socket that behaves as a connection to the job, the number of times that the link has failed so far, and the
 * machine's name. Returns TP_ERROR_UNREACHABLE if the link is down. */
tp_status tp_remote_connect(tp_remote *remote, const char *name, int *fd, uint32_t *failures, tp_host *host);

/* For a socket that has closed: TP_ERROR_UNREACHABLE if the link has failed since it was made, or else TP_CLOSED. */
tp_status tp_remote_explain_close(tp_remote *remote, uint32_t failures);
