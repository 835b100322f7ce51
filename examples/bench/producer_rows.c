/* What being watched costs a program whose step is one kernel of about 600 us. Rounds with and without the watcher
 * alternate, so that a drifting clock speed counts against neither. */
#include "bench.h"
#include "kernels.h"

#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEP_US = 600, STEPS = 700, ROUNDS = 5, PERIOD_US = 16667 };

typedef struct watcher watcher;
struct watcher {
    bench *b;
    VkExtent2D size;
    /* Called after each step. Returns whether it took the frame. */
    bool (*offer)(watcher *self, int frame);
    uint64_t (*frames_seen)(watcher *self);
    /* Waits until that frame, the last one taken, has been drawn, and checks it. */
    bool (*check)(watcher *self, int frame);

    way *gl;
    double gl_period, gl_due;
    _Atomic uint64_t seen;
    tp_ring *ring;
    tp_painter *painter;
    host_image target;
    host_buffer pixels;
    pthread_t thread;
    atomic_bool stop;
    tp_viewer *viewer;
    tp_publisher *publisher;
    int child; /* a socket to the watching process */
};

static int work;

/* Microseconds a step. host_us is the median time in an offer that was taken. */
static double run_steps(const bench *b, watcher *with, int steps, int *last_taken, double *host_us)
{
    static double offers[STEPS];
    int taken = 0;
    double start = now_us();
    for (int step = 0; step < steps; step++) {
        launch_busy((float *)b->scratch, work, b->stream);
        double before = now_us();
        if (with && with->offer(with, step)) {
            offers[taken++] = now_us() - before;
            *last_taken = step;
        }
        if (with && with->viewer)
            CHECK(tp_viewer_poll(with->viewer));
        device_pace(b);
    }
    device_sync(b);
    double each = (now_us() - start) / steps;
    if (taken)
        *host_us = median(offers, taken);
    return each;
}

static void measure_watcher(bench *b, row *result, watcher *with)
{
    double times[ROUNDS], slowdowns[ROUNDS], rates[ROUNDS];
    int steps = b->quick ? 60 : STEPS, rounds = b->quick ? 1 : ROUNDS, last = 0;
    run_steps(b, with, steps / 2, &last, &result->host_us);
    for (int i = 0; i < rounds; i++) {
        usleep(50000); /* the last frame is drawn */
        double alone = run_steps(b, NULL, steps / 2, NULL, NULL);
        uint64_t seen = with->frames_seen(with);
        times[i] = run_steps(b, with, steps, &last, &result->host_us);
        rates[i] = (double)(with->frames_seen(with) - seen) / (times[i] * steps / 1e6);
        slowdowns[i] = 100 * (times[i] / alone - 1);
    }
    summarise(result, times, rounds);
    result->slowdown = median(slowdowns, rounds);
    result->new_frames = median(rates, rounds);
    report_end(result, with->check(with, last));
}

static uint64_t counted(watcher *self)
{
    return self->seen;
}

static bool gl_offer(watcher *self, int frame)
{
    if (now_us() < self->gl_due)
        return false;
    self->gl_due = fmax(self->gl_due + self->gl_period, now_us() + self->gl_period / 2);
    self->gl->run(self->gl, frame);
    self->seen++;
    return true;
}

static bool gl_check(watcher *self, int frame)
{
    self->gl->drain(self->gl);
    return self->gl->check(self->gl, frame);
}

static void run_gl(bench *b, VkExtent2D size, const char *name, double period)
{
    row result;
    if (!b->has_gl || !report_begin(b, &result, name, size))
        return;
    watcher self = {b, size, gl_offer, counted, gl_check, gl_frames(b, size, GL_PATH_SURFACE, 1, DRAW_COMPUTE), period};
    measure_watcher(b, &result, &self);
    self.gl->destroy(self.gl);
}

static host_queue *paint_queue(host *vk)
{
    return vk->compute.handle ? &vk->compute : &vk->graphics;
}

/* What a window on the direct route does, less the swapchain. */
static void paint(watcher *self, bool read_back)
{
    host *vk = &self->b->vk;
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_read(self->ring, &frame));
    host_batch batch = host_begin(vk, paint_queue(vk), frame);
    host_layout(batch.cmd, self->target.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    CHECK(tp_painter_cmd_paint(
        self->painter, batch.cmd, frame,
        &(tp_paint_target){sizeof(tp_paint_target), .view = self->target.view, .area.extent = self->size}));
    if (read_back)
        host_copy_out(batch.cmd, self->target.handle, self->size, self->pixels.handle);
    host_submit(&batch);
    host_wait(vk, &batch);
}

static void *paint_at_60_hz(void *user)
{
    watcher *self = user;
    for (double due = now_us(); !self->stop;) {
        if (tp_ring_wait(self->ring, 10) != TP_OK)
            continue;
        due = fmax(due + PERIOD_US, now_us() + PERIOD_US / 2.0);
        paint(self, false);
        self->seen++;
        usleep((useconds_t)fmax(due - now_us(), 0));
    }
    return NULL;
}

static bool ring_offer(watcher *self, int frame)
{
    tp_tensor tensor = pool_frame(self->b, self->size, frame);
    CHECK(tp_ring_show(self->ring, &tensor, NULL, self->b->stream));
    return true;
}

static bool ring_check(watcher *self, int frame)
{
    self->stop = true;
    pthread_join(self->thread, NULL);
    paint(self, true);
    return pool_frame_matches(self->b, self->size, frame, self->pixels.mapped);
}

static void run_direct(bench *b, VkExtent2D size)
{
    row result;
    if (!report_begin(b, &result, "producer/vk-direct", size))
        return;
    uint32_t first_object = b->vk.object_count;
    watcher self = {b, size, ring_offer, counted, ring_check};
    self.target = host_create_image(&b->vk, VK_FORMAT_R8G8B8A8_UNORM, size, VK_IMAGE_USAGE_STORAGE_BIT);
    self.pixels = host_create_buffer(&b->vk, (VkDeviceSize)4 * size.width * size.height, 0);
    CHECK(tp_ring_create(b->vk.context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST}, &self.ring));
    CHECK(tp_ring_vk_set_queue_family(self.ring, paint_queue(&b->vk)->family));
    CHECK(tp_painter_create(b->vk.context, &self.painter));
    host_check(pthread_create(&self.thread, NULL, paint_at_60_hz, &self) == 0, "pthread_create", NULL);
    measure_watcher(b, &result, &self);
    tp_ring_destroy(self.ring);
    tp_painter_destroy(self.painter);
    host_destroy_from(&b->vk, first_object);
}

static bool viewer_offer(watcher *self, int frame)
{
    tp_tensor tensor = pool_frame(self->b, self->size, frame);
    CHECK(tp_viewer_show(self->viewer, &tensor, NULL, self->b->stream));
    return true;
}

static bool viewer_offer_if_wanted(watcher *self, int frame)
{
    return tp_viewer_wanted(self->viewer) && viewer_offer(self, frame);
}

static uint64_t viewer_seen(watcher *self)
{
    tp_viewer_info info = {sizeof info};
    CHECK(tp_viewer_get_info(self->viewer, &info));
    return info.frames_drawn;
}

static bool viewer_check(watcher *self, int frame)
{
    size_t bytes = (size_t)4 * self->size.width * self->size.height;
    uint8_t *rgba = compute_alloc(TP_DEVICE_CPU, bytes);
    CHECK(tp_viewer_set_flags(self->viewer, TP_VIEWER_BARE));
    CHECK(tp_viewer_capture(self->viewer, self->size.width, self->size.height, rgba, bytes));
    bool same = pool_frame_matches(self->b, self->size, frame, rgba);
    compute_free(TP_DEVICE_CPU, rgba);
    return same;
}

/* A window of size 0 is the one that a program gets by default. */
static void run_viewer(bench *b, VkExtent2D size, VkExtent2D window, const char *name,
                       bool (*offer)(watcher *self, int frame))
{
    row result;
    if (!report_begin(b, &result, name, size))
        return;
    watcher self = {b, size, offer, viewer_seen, viewer_check};
    if (tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), TP_ROUTE_RELAY, window.width, window.height, name},
                         &self.viewer) != TP_OK) {
        fprintf(stderr, "%s is left out: %s\n", name, tp_last_error());
        return;
    }
    viewer_offer(&self, 0);
    CHECK(tp_viewer_wait_frame(self.viewer, 20000));
    measure_watcher(b, &result, &self);
    tp_viewer_destroy(self.viewer);
}

static const char FEED_NAME[] = "tensorpane-bench";

static bool feed_offer(watcher *self, int frame)
{
    tp_tensor tensor = pool_frame(self->b, self->size, frame);
    CHECK(tp_publish(self->publisher, FEED_NAME, &tensor, NULL, self->b->stream));
    return true;
}

/* Asks the child about a frame; -1 asks for its count instead. */
static uint64_t ask_child(watcher *self, int frame)
{
    uint64_t answer = 0;
    host_check(write(self->child, &frame, sizeof frame) == sizeof frame &&
                   read(self->child, &answer, sizeof answer) == sizeof answer,
               "asking the watching process", NULL);
    return answer;
}

static uint64_t feed_seen(watcher *self)
{
    return ask_child(self, -1);
}

static bool feed_check(watcher *self, int frame)
{
    return ask_child(self, frame);
}

int run_feed_watcher(bench *b, VkExtent2D size)
{
    watcher self = {b, size};
    CHECK(tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), .title = "producer/vk-feed"}, &self.viewer));
    CHECK(tp_viewer_watch(self.viewer, &(tp_feed_filter){sizeof(tp_feed_filter), .pid = getppid()}));
    for (int frame; tp_viewer_poll(self.viewer) == TP_OK;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 50) <= 0)
            continue;
        if (read(STDIN_FILENO, &frame, sizeof frame) != sizeof frame)
            break;
        uint64_t answer = frame < 0 ? viewer_seen(&self) : false;
        for (int tries = 0; frame >= 0 && !answer && tries < 20; tries++) /* the last frame may still be on its way */
            answer = viewer_check(&self, frame);
        host_check(write(STDIN_FILENO, &answer, sizeof answer) == sizeof answer, "answering", NULL);
    }
    tp_viewer_destroy(self.viewer);
    return 0;
}

static void run_feed(bench *b, VkExtent2D size)
{
    row result;
    if (!report_begin(b, &result, "producer/vk-feed", size))
        return;
    if (!getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY")) {
        fputs("producer/vk-feed is left out: there is no display\n", stderr);
        return;
    }
    int ends[2];
    pid_t pid;
    posix_spawn_file_actions_t files;
    host_check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "socketpair", NULL);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    char *arguments[] = {"tensorpane-bench", "--feed-watcher", b->quick ? "--quick" : NULL, NULL};
    host_check(posix_spawn(&pid, "/proc/self/exe", &files, NULL, arguments, environ) == 0, "posix_spawn", NULL);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);

    watcher self = {b, size, feed_offer, feed_seen, feed_check, .child = ends[0]};
    CHECK(tp_publisher_create(&self.publisher));
    feed_offer(&self, 0);
    for (double until = now_us() + 2e7; !feed_seen(&self) && now_us() < until;)
        usleep(20000);
    measure_watcher(b, &result, &self);
    close(self.child);
    waitpid(pid, NULL, 0);
    tp_publisher_destroy(self.publisher);
}

/* The time is that of a thousand calls. */
static void run_unwatched(bench *b, VkExtent2D size)
{
    row result;
    if (!report_begin(b, &result, "producer/wanted-x1000", size))
        return;
    tp_publisher *publisher;
    double times[ROUNDS];
    bool wanted = false;
    CHECK(tp_publisher_create(&publisher));
    for (int i = 0; i < ROUNDS; i++) {
        double start = now_us();
        for (int call = 0; call < 1000; call++)
            wanted |= tp_publisher_wanted(publisher, FEED_NAME);
        times[i] = now_us() - start;
    }
    tp_publisher_destroy(publisher);
    summarise(&result, times, ROUNDS);
    report_end(&result, !wanted);
}

void run_producer_rows(bench *b, VkExtent2D size)
{
    pool_fill(b, TP_F32);
    work = 4000;
    for (int i = 0; i < 3; i++)
        work = (int)(work * STEP_US / run_steps(b, NULL, 100, NULL, NULL));

    row result;
    if (report_begin(b, &result, "producer/alone", size)) {
        double times[ROUNDS];
        float settled;
        for (int i = 0; i < ROUNDS; i++)
            times[i] = run_steps(b, NULL, b->quick ? 10 : STEPS / 2, NULL, NULL);
        summarise(&result, times, ROUNDS);
        compute_copy(b->device, &settled, b->scratch, sizeof settled);
        report_end(&result, fabs(settled - 1000 * (1 - pow(0.999, work))) < 1);
    }
    run_gl(b, size, "producer/gl-every", 0);
    run_gl(b, size, "producer/gl-60hz", PERIOD_US);
    run_direct(b, size);
    run_viewer(b, size, (VkExtent2D){0}, "producer/vk-relay", viewer_offer);
    run_viewer(b, size, size, "producer/vk-relay-large-window", viewer_offer);
    run_viewer(b, size, (VkExtent2D){0}, "producer/vk-wanted", viewer_offer_if_wanted);
    run_feed(b, size);
    run_unwatched(b, size);
}
