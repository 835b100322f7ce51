/* A producer that is watched in a browser. */
#include "interact.h"
#include "producer.h"
#include "tab.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static tab *begin(bench *b, row *result, const char *name, VkExtent2D size, tab_link link)
{
    if (!report_begin(b, result, name, size))
        return NULL;
    tab *opened = tab_open(b, size, link);
    if (!opened)
        fprintf(stderr, "%s is left out: there is no `tensorpane watch --serve` beside this program\n", name);
    return opened;
}

static bool offer(watcher *self, int frame)
{
    bool due = watcher_is_due(self);
    if (due)
        tab_publish(self->tab);
    return due;
}

static uint64_t frames_seen(watcher *self)
{
    return tab_frames_seen(self->tab);
}

static double client_cpu_us(watcher *self)
{
    return tab_cpu_us(self->tab);
}

static bool check(watcher *self, int frame)
{
    bool right = tab_check(self->tab);
    self->latency_us = tab_latency_us(self->tab);
    return right;
}

void run_browser_watcher_row(bench *b, VkExtent2D size)
{
    row result;
    watcher self = {b, size, offer, frames_seen, check, client_cpu_us, .period = 2 * PERIOD_US};
    if (!(self.tab = begin(b, &result, "producer/vk-browser", size, (tab_link){0})))
        return;
    self.child_pid = tab_server(self.tab);
    measure_watcher(b, &result, &self);
    tab_close(self.tab);
}

/* The times are how far behind the tab is, at the worst moment of each picture. */
void run_slow_link_row(bench *b, VkExtent2D size)
{
    row result;
    tab *far = begin(b, &result, "browser/slow-link", size, (tab_link){.bits_per_second = 5e6, .round_trip_us = 1e5});
    if (!far)
        return;
    watcher clock = {.period = 2 * PERIOD_US};
    double seconds = b->quick ? 0.5 : 10;
    for (double end = now_us() + 1e6 * seconds; now_us() < end; usleep(500))
        if (watcher_is_due(&clock))
            tab_publish(far);
    result.new_frames = (double)tab_frames_seen(far) / seconds;
    bool right = tab_check(far);
    result.latency_us = tab_latency_us(far);
    tab_summarise_ages(far, &result);
    report_end(&result, right);
    tab_close(far);
}

typedef struct job {
    tab *tab;
    int last_move;
} job;

static void *answer_moves(void *user)
{
    const job *self = user;
    tp_publisher *publisher = tab_publisher(self->tab);
    for (int answered = 0; answered < self->last_move;) {
        CHECK(tp_publisher_wait_input(publisher, 20000));
        int move = drag_find_move(tp_publisher_controls(publisher), TAB_FEED);
        if (move != answered)
            tab_answer(self->tab, answered = move);
    }
    return NULL;
}

/* Returns once the server knows of the camera, which it shows by reporting the pane's size. */
static void declare_camera(tab *steered)
{
    tp_publisher *publisher = tab_publisher(steered);
    drag_find_move(tp_publisher_controls(publisher), TAB_FEED);
    CHECK(tp_publisher_wait_input(publisher, 20000));
}

/* The times are from a move's request to the arrival of the picture that answers it. */
void run_interact_browser_row(bench *b, VkExtent2D size)
{
    row result;
    drag hand;
    pthread_t thread;
    tab *steered = begin(b, &result, "interact/browser", size, (tab_link){.is_steered = true});
    if (!steered)
        return;
    drag_init(&hand, b);
    declare_camera(steered);
    host_check(pthread_create(&thread, NULL, answer_moves, &(job){steered, hand.moves}) == 0, "pthread_create", NULL);
    tab_press(steered, drag_x(0));
    double counted_from = 0;
    while (drag_next(&hand)) {
        if (hand.sent == hand.warm_moves) {
            tab_forget_samples(steered);
            counted_from = now_us();
        }
        tab_move(steered, hand.sent, drag_x(hand.sent));
    }
    result.new_frames = 1e6 * (double)tab_frames_seen(steered) / (now_us() - counted_from);
    pthread_join(thread, NULL);
    bool right = tab_check(steered);
    tab_summarise_latencies(steered, &result);
    result.latency_us = result.median_us;
    report_end(&result, right);
    tab_close(steered);
}
