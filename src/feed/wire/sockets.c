#include "feed/wire/sockets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { SOCKET_TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, BACKLOG = 64 };

static const char SUFFIX[] = ".feed";

tp_host tp_host_of(const char *text, size_t length)
{
    tp_host host = {"?"};
    for (size_t i = 0; i < TP_MIN(length, sizeof host.name - 1); i++)
        host.name[i] = text[i] > ' ' && text[i] <= '~' ? text[i] : '?';
    return host;
}

tp_host tp_this_host(void)
{
    const char *chosen = getenv("TENSORPANE_HOST");
    if (chosen && *chosen)
        return tp_host_of(chosen, strlen(chosen));
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return tp_host_of(name, strcspn(name, "."));
}

void tp_directories_init(tp_directories *self)
{
    struct stat about;
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    *self->paths[0] = '\0';
    /* After su, the variable may name another user's directory. */
    if (runtime && runtime[0] == '/' && (stat(runtime, &about) != 0 || about.st_uid == geteuid()))
        snprintf(self->paths[0], PATH_MAX, "%s/tensorpane", runtime);
    snprintf(self->paths[1], PATH_MAX, "/tmp/tensorpane-%u", geteuid());
}

static bool is_private(const struct stat *about)
{
    return S_ISDIR(about->st_mode) && about->st_uid == geteuid() && (about->st_mode & ACCESSPERMS) == S_IRWXU;
}

/* TP_EMPTY if it does not exist, and was not to be made. */
static tp_status open_directory(const char *path, bool make, int *directory)
{
    struct stat about;
    /* Anyone can make that name in /tmp first, so what counts is the directory that was in fact opened. */
    *directory = !make || mkdir(path, S_IRWXU) == 0 || errno == EEXIST
                     ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
    if (*directory < 0)
        return errno == ENOENT && !make
                   ? TP_EMPTY
                   : tp_fail(TP_ERROR_UNSUPPORTED, "the directory for feeds, %s, cannot be opened: %s", path,
                             strerror(errno));
    if (fstat(*directory, &about) == 0 && is_private(&about))
        return TP_OK;
    close(*directory);
    return tp_fail(TP_ERROR_UNSUPPORTED,
                   "the directory for feeds, %s, must be yours and of mode 0700; remove it, or set XDG_RUNTIME_DIR",
                   path);
}

tp_status tp_directories_check(const tp_directories *self)
{
    bool usable = false;
    for (int i = 0, directory; i < TP_DIRECTORIES; i++) {
        tp_status status = open_directory(self->paths[i], false, &directory);
        if (status == TP_OK)
            close(directory);
        if (status < TP_OK && !usable && i + 1 == TP_DIRECTORIES)
            return status;
        if (status < TP_OK)
            tp_log(TP_LOG_WARNING, "%s", tp_last_error());
        usable |= status >= TP_OK && *self->paths[i];
    }
    return TP_OK;
}

bool tp_is_socket_name(const char *name)
{
    size_t stem = strnlen(name, TP_SOCKET_NAME_SIZE) < TP_SOCKET_NAME_SIZE ? strspn(name, "0123456789abcdef-") : 0;
    return stem && strcmp(name + stem, SUFFIX) == 0;
}

int tp_socket_name_pid(const char *name)
{
    long pid = strtol(name, NULL, 10);
    return pid > 0 && pid <= INT32_MAX ? (int)pid : 0;
}

void tp_directories_scan(const tp_directories *self, void (*visit)(void *user, const char *name), void *user)
{
    for (int i = 0, directory; i < TP_DIRECTORIES; i++) {
        if (open_directory(self->paths[i], false, &directory) != TP_OK)
            continue;
        DIR *listing = fdopendir(directory);
        for (struct dirent *entry; listing && (entry = readdir(listing));)
            if (tp_is_socket_name(entry->d_name))
                visit(user, entry->d_name);
        if (listing)
            closedir(listing);
        else
            close(directory);
    }
}

void tp_presence_init(tp_presence *self)
{
    *self = (tp_presence){{-1, -1}};
}

void tp_presence_finish(tp_presence *self)
{
    for (int i = 0; i < TP_DIRECTORIES; i++)
        tp_close_if_open(self->directories[i]);
}

void tp_presence_renew(tp_presence *self, const tp_directories *directories)
{
    tp_presence former = *self;
    for (int i = 0; i < TP_DIRECTORIES; i++)
        if (open_directory(directories->paths[i], true, &self->directories[i]) == TP_OK)
            flock(self->directories[i], LOCK_SH | LOCK_NB);
        else
            self->directories[i] = -1;
    tp_presence_finish(&former);
}

/* By way of the open directory, which is short whatever its path, and cannot be swapped for another. */
static struct sockaddr_un address_in(int directory, const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
    return address;
}

void tp_listener_init(tp_listener *self)
{
    *self = (tp_listener){-1};
    snprintf(self->name, sizeof self->name, "%d-%" PRIx64 "%s", getpid(), tp_now(), SUFFIX);
}

void tp_listener_finish(tp_listener *self)
{
    if (self->socket < 0)
        return;
    unlink(self->path);
    close(self->socket);
    self->socket = -1;
}

bool tp_listener_is_reachable(const tp_listener *self)
{
    struct stat about;
    return self->socket >= 0 && lstat(self->directory, &about) == 0 && is_private(&about) &&
           lstat(self->path, &about) == 0;
}

bool tp_listener_has_watchers(const tp_listener *self)
{
    int directory;
    if (self->socket < 0 || open_directory(self->directory, false, &directory) != TP_OK)
        return false;
    bool locked = flock(directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(directory);
    return locked;
}

static tp_status listen_in(tp_listener *self, const char *path)
{
    int directory;
    TP_TRY(open_directory(path, true, &directory));
    /* It gets its name only once it listens, or a watcher might take it for stale. */
    char temporary[TP_SOCKET_NAME_SIZE];
    snprintf(temporary, sizeof temporary, "%.*s", (int)strcspn(self->name, "."), self->name);
    struct sockaddr_un address = address_in(directory, temporary);
    tp_status status = TP_OK;
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, BACKLOG) == 0 &&
        renameat(directory, temporary, directory, self->name) == 0) {
        self->socket = fd;
        self->directory = path;
        snprintf(self->path, sizeof self->path, "%s/%s", path, self->name);
    } else {
        status = tp_fail(TP_ERROR_UNSUPPORTED, "no socket could be made in %s: %s", path, strerror(errno));
        unlinkat(directory, temporary, 0);
        tp_close_if_open(fd);
    }
    close(directory);
    return status;
}

tp_status tp_listener_open(tp_listener *self, const tp_directories *directories)
{
    tp_listener_finish(self);
    return listen_in(self, directories->paths[0]) == TP_OK ? TP_OK : listen_in(self, directories->paths[1]);
}

static tp_status connect_in(int directory, const char *name, int *connection)
{
    struct sockaddr_un address = address_in(directory, name);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    int error = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0
                    ? (tp_socket_peer(fd) < 0 ? EPERM : 0)
                    : errno;
    if (!error) {
        *connection = fd;
        return TP_OK;
    }
    tp_close_if_open(fd);
    if (error == ECONNREFUSED)
        unlinkat(directory, name, 0);
    if (error == ECONNREFUSED || error == ENOENT || error == EAGAIN)
        return error == EAGAIN ? TP_FULL : TP_CLOSED;
    return tp_fail(TP_ERROR_UNSUPPORTED, "cannot connect to the job %s: %s", name, strerror(error));
}

tp_status tp_socket_connect(const tp_directories *directories, const char *name, int *connection)
{
    if (!tp_is_socket_name(name))
        return tp_fail(TP_ERROR_INVALID, "\"%.40s\" is not the address of a feed", name);
    tp_status status = TP_CLOSED;
    for (int i = 0, directory; i < TP_DIRECTORIES && status == TP_CLOSED; i++)
        if (open_directory(directories->paths[i], false, &directory) == TP_OK) {
            status = connect_in(directory, name, connection);
            close(directory);
        }
    return status;
}

int tp_socket_peer(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() ? peer.pid : -1;
}
