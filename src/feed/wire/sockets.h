/* Where jobs listen: two directories, which only their owner can enter. */
#pragma once

#include "interop/base/base.h"

#include <limits.h>
#include <unistd.h>

enum {
    TP_DIRECTORIES = 2,
    TP_SOCKET_NAME_SIZE = 32,
    TP_HOST_SIZE = 64,
    TP_MAX_JOBS = 1024, /* that a watcher follows */
    TP_SCAN_MS = 100,   /* between its looks for new ones */
};

/* A machine's name: one word of printable ASCII. */
typedef struct tp_host {
    char name[TP_HOST_SIZE];
} tp_host;

/* Cuts any text down to such a name. */
tp_host tp_host_of(const char *text, size_t length);

/* TENSORPANE_HOST, or else the host name up to its first dot. */
tp_host tp_this_host(void);

/* Reads at most TP_SOCKET_NAME_SIZE bytes. */
bool tp_is_socket_name(const char *name);

/* The one in XDG_RUNTIME_DIR, whose path is empty without that variable, and then the one in /tmp. */
typedef struct tp_directories {
    char paths[TP_DIRECTORIES][PATH_MAX];
} tp_directories;

/* Reads the environment, so that the library's threads need not. */
void tp_directories_init(tp_directories *directories);

/* Warns of a directory that is there and cannot be used. Fails if both are so. */
tp_status tp_directories_check(const tp_directories *directories);

/* Calls visit with the name of each socket in either. */
void tp_directories_scan(const tp_directories *directories, void (*visit)(void *user, const char *name), void *user);

/* A watcher that follows new jobs holds a shared lock on each directory, so that a short job can wait to be found. */
typedef struct tp_presence {
    int directories[TP_DIRECTORIES]; /* or -1 */
} tp_presence;

void tp_presence_init(tp_presence *presence);
void tp_presence_finish(tp_presence *presence);

/* Takes the locks afresh, since a directory may have been replaced. */
void tp_presence_renew(tp_presence *presence, const tp_directories *directories);

typedef struct tp_listener {
    int socket; /* -1 while there is none */
    const char *directory;
    char name[TP_SOCKET_NAME_SIZE], path[PATH_MAX + TP_SOCKET_NAME_SIZE];
} tp_listener;

void tp_listener_init(tp_listener *listener);
void tp_listener_finish(tp_listener *listener);

/* Whether watchers can still find the socket. Needs no file descriptor. */
bool tp_listener_is_reachable(const tp_listener *listener);

/* Whether any watcher has a tp_presence in the socket's directory. */
bool tp_listener_has_watchers(const tp_listener *listener);

/* Listens afresh, under the same name, in the first directory that can be used. */
tp_status tp_listener_open(tp_listener *listener, const tp_directories *directories);

/* TP_CLOSED if nothing listens there, and then the stale socket is removed. TP_FULL if it has no room just now. */
tp_status tp_socket_connect(const tp_directories *directories, const char *name, int *connection);

/* The pid in a socket's name, which is the job's own idea of it; or 0. */
int tp_socket_name_pid(const char *name);

/* The peer's pid as this process sees it; 0 if that is in another PID namespace, and -1 if it is another user's.
 * Older versions of gVisor give the caller's own pid. */
int tp_socket_peer(int connection);

static inline void tp_close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}
