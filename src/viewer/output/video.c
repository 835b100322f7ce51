/* Video, through an ffmpeg process that reads raw frames. */
#include "viewer/output/files.h"

#include "feed/remote/command.h"
#include "feed/wire/connection.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FINISHING_MS = 6 * TP_GPU_TIMEOUT_MS,
    STOPPED_MS = 1000, /* a scheduler that suspends a whole job may resume ffmpeg a moment after us */
    POLL_MS = 2,
    MAX_GIF_FPS = 50,      /* players show a delay of under 20 ms as 100 */
    RATE_DIVISOR = 1001000 /* both 29.97 and 30000 / 1001 are then exact */
};

struct tp_video {
    pid_t pid;
    uint64_t dropped; /* frames */
    tp_status drop_status;
    bool has_frames;
    char drop_cause[TP_MESSAGE_SIZE / 2];
    int input;           /* a socket, since a pipe would raise SIGPIPE */
    int messages;        /* ffmpeg's stderr */
    const char *failure; /* why ffmpeg takes no more frames */
};

/* Left alone, ffmpeg converts by BT.601 and writes no tag, and players then assume BT.709 from 720 lines up. */
#define TO_BT709 "scale=out_color_matrix=bt709:out_range=tv:flags=accurate_rnd+full_chroma_int"
#define TAG_BT709 "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1:range=tv"
/* Most players need 4:2:0 chroma in these containers, and that needs even sides. */
#define TO_420 "pad=ceil(iw/2)*2:ceil(ih/2)*2," TO_BT709 ",format=yuv420p," TAG_BT709
/* A palette for each frame, since one for the whole video would keep every frame in memory. */
#define TO_PALETTE "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

static char *choose_filter(const char *path)
{
    static const struct {
        char *extension, *filter;
    } filters[] = {{"mp4", TO_420},
                   {"m4v", TO_420},
                   {"mov", TO_420},
                   {"webm", TO_420},
                   {"mkv", TO_BT709 ",format=yuv444p," TAG_BT709},
                   {"gif", TO_PALETTE}};
    for (size_t i = 0; i < TP_COUNT(filters); i++)
        if (has_extension(path, filters[i].extension))
            return filters[i].filter;
    return "null";
}

/* ffmpeg opens the file only once it has frames, which may be long after the call that named it. */
static tp_status check_writable(const char *path)
{
    char folder[PATH_MAX];
    struct stat file;
    int error = 0;
    if (snprintf(folder, sizeof folder, "%s", path) >= (int)sizeof folder)
        error = ENAMETOOLONG;
    else if (stat(path, &file) == 0)
        error = S_ISDIR(file.st_mode) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    else if (errno != ENOENT || !*path || access(dirname(folder), W_OK) != 0)
        error = errno;
    return error ? tp_fail(TP_ERROR_STATE, "cannot record to \"%.200s\": %s", path, strerror(error)) : TP_OK;
}

/* Returns 0 or an errno. */
static int start(tp_video *video, const char *path, double frames_per_second, tp_size size)
{
    char sides[32], rate[32], target[PATH_MAX + 8];
    if (has_extension(path, "gif"))
        frames_per_second = fmin(frames_per_second, MAX_GIF_FPS);
    snprintf(sides, sizeof sides, "%ux%u", size.width, size.height);
    snprintf(rate, sizeof rate, "%lld/%d", llround(frames_per_second * RATE_DIVISOR), RATE_DIVISOR);
    /* The prefix keeps ffmpeg from reading the path as an option or a URL. */
    snprintf(target, sizeof target, "file:%s", path);
    /* clang-format off */
    char *arguments[] = {"ffmpeg", "-nostdin", "-loglevel", "error",
                         "-f", "rawvideo", "-pixel_format", "rgb0", "-video_size", sides, "-framerate", rate,
                         "-i", "pipe:0", "-vf", choose_filter(path), "-y", target, NULL};
    /* clang-format on */

    int ends[2];
    if ((video->messages = memfd_create("ffmpeg", MFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    video->input = ends[0];
    /* ffmpeg gets its own process group, so that Ctrl-C does not kill it: it ends when its input does. */
    int error =
        tp_spawn(&video->pid, "ffmpeg", arguments, environ, (int[]){ends[1], video->messages, video->messages}, true);
    close(ends[1]);
    return error;
}

static void destroy(tp_video *video)
{
    tp_close_if_open(video->input);
    tp_close_if_open(video->messages);
    free(video);
}

tp_status tp_video_create(const char *path, double frames_per_second, tp_size size, tp_video **out)
{
    *out = NULL;
    TP_TRY(check_writable(path));
    TP_NEW(tp_video, video);
    *video = (tp_video){.input = -1, .messages = -1};
    int error = start(video, path, frames_per_second, size);
    if (!error) {
        *out = video;
        return TP_OK;
    }
    destroy(video);
    if (error == ENOENT)
        return tp_fail(TP_ERROR_UNSUPPORTED, "recording needs ffmpeg, and there is none on the PATH; install it");
    return tp_fail(TP_ERROR_UNSUPPORTED, "ffmpeg could not be started: %s", strerror(error));
}

/* Kills ffmpeg if it has made no progress since `since`: after timeout_ms, or STOPPED_MS if a signal stopped it. */
static void kill_if_stuck(tp_video *video, uint64_t since, uint32_t timeout_ms)
{
    uint64_t waited_ms = (tp_now() - since) / 1000000;
    siginfo_t child = {0};
    if (waited_ms >= STOPPED_MS)
        waitid(P_PID, (id_t)video->pid, &child, WSTOPPED | WNOHANG | WNOWAIT);
    if (!child.si_pid && waited_ms < timeout_ms)
        return;
    video->failure = child.si_pid ? "was stopped by a signal" : "stopped taking frames";
    kill(video->pid, SIGKILL);
}

static tp_status report_failure(const tp_video *video)
{
    char message[TP_MESSAGE_SIZE / 2] = "";
    bool has_message = pread(video->messages, message, sizeof message - 1, 0) > 0;
    message[strcspn(message, "\n")] = '\0';
    return tp_fail(TP_ERROR_STATE, "the recording failed: ffmpeg %s%s", has_message ? "said: " : video->failure,
                   message);
}

tp_status tp_video_write(tp_video *video, const tp_pixels *pixels)
{
    size_t bytes = (size_t)4 * pixels->width * pixels->height;
    uint64_t progress_at = tp_now();
    video->has_frames = true;
    for (size_t sent = 0; sent < bytes && !video->failure;) {
        ssize_t count = send(video->input, pixels->rgba + sent, bytes - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count > 0) {
            sent += (size_t)count;
            progress_at = tp_now();
        } else if (errno != EAGAIN) {
            video->failure = "ended early";
        } else if (poll(&(struct pollfd){video->input, POLLOUT}, 1, STOPPED_MS) <= 0) {
            kill_if_stuck(video, progress_at, TP_GPU_TIMEOUT_MS);
        }
    }
    return video->failure ? report_failure(video) : TP_OK;
}

void tp_video_drop_frame(tp_video *video, tp_status status)
{
    video->drop_status = status;
    video->dropped++;
    snprintf(video->drop_cause, sizeof video->drop_cause, "%s", tp_last_error());
}

tp_status tp_video_close(tp_video *video)
{
    shutdown(video->input, SHUT_WR);
    /* A program that ignores SIGCHLD leaves no status to collect, which counts as success. */
    int exit_status = 0;
    for (uint64_t since = tp_now(); waitpid(video->pid, &exit_status, WNOHANG) == 0; poll(NULL, 0, POLL_MS))
        kill_if_stuck(video, since, FINISHING_MS);
    if (exit_status && !video->failure)
        video->failure = "ended early";
    tp_status status = video->failure ? report_failure(video) : TP_OK;
    if (status == TP_OK && video->dropped)
        status = tp_fail(video->drop_status, "the video lacks %" PRIu64 " of its frames: %s", video->dropped,
                         video->drop_cause);
    if (status == TP_OK && !video->has_frames)
        status = tp_fail(TP_ERROR_STATE, "the video is empty: no frame was shown while it was being recorded");
    destroy(video);
    return status;
}
