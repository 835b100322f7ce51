#include "output/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FINISHING_MS = 6 * TP_PATIENCE_MS, POLL_US = 2000 };

struct tp_video {
    pid_t pid;
    int input;    /* a socket, since a pipe would raise SIGPIPE and has no timeout */
    int messages; /* ffmpeg's stderr */
    int error;    /* of the write that failed */
};

/* Most players take these containers only with 4:2:0 chroma, and that needs even sides. */
static bool wants_420(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension &&
           (!strcasecmp(extension, ".mp4") || !strcasecmp(extension, ".mov") || !strcasecmp(extension, ".webm"));
}

/* Returns 0 or an errno. */
static int spawn(tp_video *video, int input, char *const *arguments)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, video->messages, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, video->messages, STDERR_FILENO);
    /* In a group of its own, Ctrl-C does not cut it short: it ends when its input does. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    int error = posix_spawnp(&video->pid, arguments[0], &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static int start(tp_video *video, const char *path, uint32_t frames_per_second, uint32_t width, uint32_t height)
{
    char size[32], rate[16], target[PATH_MAX + 8];
    snprintf(size, sizeof size, "%ux%u", width, height);
    snprintf(rate, sizeof rate, "%u", frames_per_second);
    /* The prefix keeps ffmpeg from reading the path as an option or a URL. */
    if (snprintf(target, sizeof target, "file:%s", path) >= (int)sizeof target)
        return ENAMETOOLONG;
    char *arguments[] = {"ffmpeg",
                         "-nostdin",
                         "-loglevel",
                         "error",
                         "-f",
                         "rawvideo",
                         "-pixel_format",
                         "rgb0",
                         "-video_size",
                         size,
                         "-framerate",
                         rate,
                         "-i",
                         "pipe:0",
                         "-vf",
                         wants_420(path) ? "pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p" : "null",
                         "-y",
                         target,
                         NULL};

    int ends[2];
    if ((video->messages = memfd_create("ffmpeg", MFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    video->input = ends[0];
    setsockopt(video->input, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){TP_PATIENCE_MS / 1000}, sizeof(struct timeval));
    int error = spawn(video, ends[1], arguments);
    close(ends[1]);
    return error;
}

static void destroy(tp_video *video)
{
    if (video->input >= 0)
        close(video->input);
    if (video->messages >= 0)
        close(video->messages);
    free(video);
}

tp_status tp_video_create(const char *path, uint32_t frames_per_second, uint32_t width, uint32_t height, tp_video **out)
{
    *out = NULL;
    tp_video *video = tp_alloc(sizeof *video);
    if (!video)
        return TP_ERROR_MEMORY;
    *video = (tp_video){.input = -1, .messages = -1};
    int error = start(video, path, frames_per_second, width, height);
    if (!error) {
        *out = video;
        return TP_OK;
    }
    destroy(video);
    if (error == ENOENT)
        return tp_fail(TP_ERROR_UNSUPPORTED, "recording needs ffmpeg, and there is none on the PATH; install it");
    return tp_fail(TP_ERROR_UNSUPPORTED, "ffmpeg could not be started: %s", strerror(error));
}

bool tp_video_write(tp_video *video, const tp_pixels *pixels)
{
    size_t bytes = (size_t)4 * pixels->width * pixels->height;
    for (size_t sent = 0; sent < bytes && !video->error;) {
        ssize_t count = send(video->input, pixels->rgba + sent, bytes - sent, MSG_NOSIGNAL);
        video->error = count < 0 && errno != EINTR ? errno : 0;
        sent += count > 0 ? (size_t)count : 0;
    }
    return !video->error;
}

/* Its wait status. A program that ignores SIGCHLD leaves none to collect, which counts as success. */
static int reap(const tp_video *video)
{
    int status = 0;
    uint64_t deadline = tp_deadline(video->error == EAGAIN ? 0 : FINISHING_MS);
    while (waitpid(video->pid, &status, WNOHANG) == 0) {
        if (tp_now() >= deadline)
            kill(video->pid, SIGKILL);
        usleep(POLL_US);
    }
    return status;
}

tp_status tp_video_close(tp_video *video)
{
    if (!video)
        return TP_OK;
    shutdown(video->input, SHUT_WR);
    tp_status status = TP_OK;
    if (reap(video) != 0 || video->error) {
        char said[TP_MESSAGE_SIZE / 2] = "";
        bool spoke = pread(video->messages, said, sizeof said - 1, 0) > 0;
        said[strcspn(said, "\n")] = '\0';
        status = tp_fail(TP_ERROR_STATE, "the recording failed: ffmpeg %s%s",
                         spoke ? "said: " : "stopped taking frames", said);
    }
    destroy(video);
    return status;
}
