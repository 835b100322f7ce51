/* A publisher's life, and what happens to it in a fork. */
#include "feed/job/server.h"
#include "feed/job/table.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t all_mutex = PTHREAD_MUTEX_INITIALIZER;
static tp_publisher *all;

static void before_fork(void)
{
    pthread_mutex_lock(&all_mutex);
    for (tp_publisher *self = all; self; self = self->next) {
        pthread_mutex_lock(&self->fd_mutex);
        pthread_mutex_lock(&self->arena.mutex);
    }
}

static void in_parent(void)
{
    for (tp_publisher *self = all; self; self = self->next) {
        pthread_mutex_unlock(&self->arena.mutex);
        pthread_mutex_unlock(&self->fd_mutex);
    }
    pthread_mutex_unlock(&all_mutex);
}

/* A child that kept the sockets would make a dead job look alive, and one that kept the arena would keep its memory.
 * Everything else belongs to the parent, and is left alone. */
static void in_child(void)
{
    for (tp_publisher *self = all; self; self = self->next) {
        for (uint32_t i = 0; i < self->peer_count; i++)
            close(self->peers[i]->connection.socket);
        tp_close_if_open(self->listener.socket);
        tp_close_if_open(self->wakeup);
        tp_close_if_open(self->arena.fd);
        self->forked = self->controls.forked = true;
    }
    all = NULL;
    pthread_mutex_unlock(&all_mutex);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

static void clear_if_stale(void *directories, const char *name)
{
    int connection;
    if (tp_socket_connect(directories, name, &connection) == TP_OK)
        close(connection);
}

/* SLURM_PROCID comes last, since all that torchrun or mpirun starts inside one Slurm task inherit that task's. */
static int32_t read_rank(void)
{
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < TP_COUNT(variables); i++) {
        const char *text = getenv(variables[i]);
        char *end = NULL;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (text && end != text && !*end && rank >= 0 && rank <= INT32_MAX)
            return (int32_t)rank;
    }
    return -1;
}

static tp_status start(tp_publisher *self)
{
    self->rank = read_rank();
    self->created_at = tp_now();
    self->wakeup = -1;
    self->budget = UINT64_MAX;
    if (tp_read_size_variable("TENSORPANE_MEMORY", &self->budget) != TP_OK)
        tp_warn_once("", "the default is used", tp_last_error());
    pthread_mutex_init(&self->mutex, NULL);
    pthread_mutex_init(&self->fd_mutex, NULL);
    tp_arena_init(&self->arena);
    tp_gate_init(&self->gate);
    tp_listener_init(&self->listener);
    tp_directories_init(&self->directories);
    tp_directories_scan(&self->directories, clear_if_stale, &self->directories);
    tp_publisher_listen(self);
    TP_TRY(tp_thread_start(&self->thread, "tp-publisher", tp_publisher_serve, self));
    self->running = true;
    return TP_OK;
}

tp_status tp_publisher_create(tp_publisher **out)
{
    TP_ENTER();
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TP_REQUIRE_OUT(out, "publisher");
    TP_NEW(tp_publisher, self);
    *out = self;
    tp_controls_init(&self->controls);
    const char *disable = getenv("TENSORPANE_DISABLE");
    if ((self->disabled = disable && *disable && strcmp(disable, "0") != 0))
        return TP_OK;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&all_mutex);
    tp_status status = start(self);
    self->next = all;
    all = self;
    pthread_mutex_unlock(&all_mutex);
    if (status != TP_OK) {
        tp_publisher_destroy(self);
        *out = NULL;
    }
    return status;
}

static void stop(tp_publisher *self)
{
    uint64_t id = 0;
    for (tp_published_feed *feed; (feed = tp_publisher_retain_feed(self, id));) {
        id = feed->id + 1;
        tp_channel_seal(&feed->channel);
        if (feed->curve)
            (void)tp_curve_wait(feed->curve); /* a point that is stuck is not sent */
        tp_publisher_release_feed(self, feed);
    }
    self->stop = true;
    tp_publisher_wake(self);
    if (self->running)
        pthread_join(self->thread, NULL);

    tp_publisher_free_feeds(self);
    for (tp_cuda_context *cuda; (cuda = self->contexts); free(cuda)) {
        self->contexts = cuda->next;
        tp_context_destroy(cuda->context);
    }
    pthread_mutex_lock(&all_mutex);
    tp_publisher **link = &all;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    tp_listener_finish(&self->listener);
    tp_close_if_open(self->wakeup);
    tp_arena_finish(&self->arena);
    pthread_mutex_unlock(&all_mutex);
    tp_gate_finish(&self->gate);
    pthread_mutex_destroy(&self->mutex);
    pthread_mutex_destroy(&self->fd_mutex);
}

void tp_publisher_destroy(tp_publisher *self)
{
    TP_ENTER();
    if (!self || self->forked)
        return;
    if (!self->disabled)
        stop(self);
    tp_controls_finish(&self->controls);
    free(self);
}
