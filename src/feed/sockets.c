/* The directory of sockets, which only its owner can enter. */
#include "feed/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, BACKLOG = 64 };

static const char SUFFIX[] = ".feed";

tp_status tp_directory_open(int *directory)
{
    char path[PATH_MAX];
    struct stat about;
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && runtime[0] == '/' && stat(runtime, &about) == 0 && about.st_uid == geteuid())
        snprintf(path, sizeof path, "%s/tensorpane", runtime);
    else
        snprintf(path, sizeof path, "/tmp/tensorpane-%u", geteuid());

    /* Anyone can make that name in /tmp first, so what counts is the directory that was in fact opened. */
    *directory =
        mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (*directory < 0)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the directory for feeds, %s, cannot be opened: %s", path,
                       strerror(errno));
    if (fstat(*directory, &about) == 0 && about.st_uid == geteuid() && (about.st_mode & ACCESSPERMS) == S_IRWXU)
        return TP_OK;
    close(*directory);
    *directory = -1;
    return tp_fail(TP_ERROR_UNSUPPORTED,
                   "the directory for feeds, %s, must be yours and of mode 0700; remove it, or set XDG_RUNTIME_DIR",
                   path);
}

/* By way of the open directory, which is short whatever its path, and cannot be swapped for another. */
static struct sockaddr_un path_of(int directory, const char *address)
{
    struct sockaddr_un path = {AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "/proc/self/fd/%d/%s", directory, address);
    return path;
}

tp_status tp_socket_listen(int directory, char address[TP_ADDRESS_SIZE], int *listener)
{
    /* It gets its name only once it listens, or a watcher might take it for stale. */
    char temporary[TP_ADDRESS_SIZE];
    snprintf(temporary, sizeof temporary, "%d-%" PRIx64, getpid(), tp_now());
    snprintf(address, TP_ADDRESS_SIZE, "%.26s%s", temporary, SUFFIX);
    struct sockaddr_un path = path_of(directory, temporary);
    *listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (*listener >= 0 && bind(*listener, (struct sockaddr *)&path, sizeof path) == 0 &&
        listen(*listener, BACKLOG) == 0 && renameat(directory, temporary, directory, address) == 0)
        return TP_OK;
    tp_status status = tp_fail(TP_ERROR_UNSUPPORTED, "the feed's socket could not be made: %s", strerror(errno));
    unlinkat(directory, temporary, 0);
    if (*listener >= 0)
        close(*listener);
    *listener = -1;
    return status;
}

static bool is_address(const char *name)
{
    size_t length = strnlen(name, TP_ADDRESS_SIZE), stem = strspn(name, "0123456789abcdef-");
    return length < TP_ADDRESS_SIZE && stem && strcmp(name + stem, SUFFIX) == 0;
}

tp_status tp_socket_connect(int directory, const char *address, int *connection)
{
    *connection = -1;
    if (!is_address(address))
        return tp_fail(TP_ERROR_INVALID, "\"%.40s\" is not the address of a feed", address);
    struct sockaddr_un path = path_of(directory, address);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    int error = fd >= 0 && connect(fd, (struct sockaddr *)&path, sizeof path) == 0
                    ? (tp_socket_peer(fd) < 0 ? EPERM : 0)
                    : errno;
    if (!error) {
        *connection = fd;
        return TP_OK;
    }
    if (fd >= 0)
        close(fd);
    if (error == ECONNREFUSED)
        unlinkat(directory, address, 0);
    if (error == ECONNREFUSED || error == ENOENT || error == EAGAIN)
        return error == EAGAIN ? TP_FULL : TP_CLOSED;
    return tp_fail(TP_ERROR_UNSUPPORTED, "cannot connect to the feed %s: %s", address, strerror(error));
}

int tp_socket_peer(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() ? peer.pid : -1;
}

void tp_directory_scan(int directory, void (*visit)(void *user, const char *address), void *user)
{
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (is_address(entry->d_name))
            visit(user, entry->d_name);
    if (listing)
        closedir(listing);
    else if (fd >= 0)
        close(fd);
}
