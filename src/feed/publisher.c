/* The publisher's public calls, and what happens to it in a fork. */
#include "feed/publisher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static pthread_mutex_t all_mutex = PTHREAD_MUTEX_INITIALIZER;
static tp_publisher *all;

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void close_sockets(const tp_publisher *self)
{
    for (uint32_t i = 0; i < self->peer_count; i++)
        close(self->peers[i].socket);
    for (uint32_t i = 0; i < self->feed_count; i++)
        close(self->feeds[i]->listener);
    close_if_open(self->wakeup);
    close_if_open(self->directory);
}

static void for_each_channel_mutex(int (*operate)(pthread_mutex_t *mutex))
{
    for (tp_publisher *self = all; self; self = self->next)
        for (uint32_t i = 0; i < self->feed_count; i++) {
            operate(&self->feeds[i]->channel.mutex);
            operate(&self->feeds[i]->channel.pool.mutex);
        }
}

static void before_fork(void)
{
    pthread_mutex_lock(&all_mutex);
    for (tp_publisher *self = all; self; self = self->next)
        pthread_mutex_lock(&self->mutex);
    for_each_channel_mutex(pthread_mutex_lock);
}

static void in_parent(void)
{
    for_each_channel_mutex(pthread_mutex_unlock);
    for (tp_publisher *self = all; self; self = self->next)
        pthread_mutex_unlock(&self->mutex);
    pthread_mutex_unlock(&all_mutex);
}

static void close_shared_memory(const tp_channel *channel)
{
    for (uint32_t slot = 0; slot < channel->depth; slot++)
        if (channel->storage[slot])
            close_if_open(channel->storage[slot]->fd);
    for (const tp_storage *spare = channel->pool.spares; spare; spare = spare->next)
        close_if_open(spare->fd);
}

/* A child that kept the sockets would make a dead job look alive, and one that kept the frames' fds would keep their
 * memory. Everything else belongs to the parent, and is left alone. */
static void in_child(void)
{
    for (tp_publisher *self = all; self; self = self->next) {
        close_sockets(self);
        for (uint32_t i = 0; i < self->feed_count; i++)
            close_shared_memory(&self->feeds[i]->channel);
        self->forked = true;
    }
    all = NULL;
    pthread_mutex_unlock(&all_mutex);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

static void clear_if_stale(void *directory, const char *address)
{
    int connection;
    if (tp_socket_connect(*(int *)directory, address, &connection) == TP_OK)
        close(connection);
}

static int32_t read_rank(void)
{
    const char *text = getenv("RANK");
    char *end = NULL;
    long rank = text ? strtol(text, &end, 10) : -1;
    return text && end != text && !*end && rank >= 0 && rank <= INT32_MAX ? (int32_t)rank : -1;
}

static tp_status start(tp_publisher *self)
{
    TP_TRY(tp_directory_open(&self->directory));
    tp_directory_scan(self->directory, clear_if_stale, &self->directory);
    if ((self->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return tp_fail(TP_ERROR_MEMORY, "an eventfd could not be made: %s", strerror(errno));
    TP_TRY(tp_thread_start(&self->thread, "tp-publisher", tp_publisher_serve, self));
    self->running = true;
    return TP_OK;
}

tp_status tp_publisher_create(tp_publisher **out)
{
    TP_ENTER();
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TP_REQUIRE_AS(out, "publisher");
    tp_publisher *self = *out = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->directory = self->wakeup = -1;
    self->rank = read_rank();
    pthread_mutex_init(&self->mutex, NULL);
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

void tp_publisher_destroy(tp_publisher *self)
{
    TP_ENTER();
    if (!self || self->forked)
        return;
    if (self->running) {
        pthread_mutex_lock(&self->mutex);
        self->stop = true;
        pthread_mutex_unlock(&self->mutex);
        tp_publisher_wake(self);
        pthread_join(self->thread, NULL);
    }
    pthread_mutex_lock(&all_mutex);
    tp_publisher **link = &all;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    for (uint32_t i = 0; i < self->feed_count; i++)
        unlinkat(self->directory, self->feeds[i]->address, 0);
    close_sockets(self);
    pthread_mutex_unlock(&all_mutex);

    for (uint32_t i = 0; i < self->feed_count; i++)
        if (tp_channel_finish(&self->feeds[i]->channel))
            free(self->feeds[i]);
    for (tp_cuda_context *cuda; (cuda = self->contexts); free(cuda)) {
        self->contexts = cuda->next;
        tp_context_destroy(cuda->context);
    }
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

/* Only the publishing thread adds feeds, so it may look for one without the mutex. */
static tp_status find_feed(tp_publisher *self, const char *name, tp_published_feed **out)
{
    if (self->forked)
        return tp_fail(TP_ERROR_STATE,
                       "the publisher belongs to the process that this one was forked from; make another");
    for (uint32_t i = 0; i < self->feed_count; i++)
        if (strcmp((*out = self->feeds[i])->name, name) == 0)
            return TP_OK;
    size_t length = strnlen(name, TP_MAX_NAME + 1);
    if (length == 0 || length > TP_MAX_NAME)
        return tp_fail(length ? TP_ERROR_LIMIT : TP_ERROR_INVALID, "the name of a feed is from 1 to %d bytes long",
                       TP_MAX_NAME);
    if (self->feed_count == TP_MAX_FEEDS)
        return tp_fail(TP_ERROR_LIMIT, "a publisher has at most %d feeds", TP_MAX_FEEDS);
    tp_published_feed *feed = tp_alloc(sizeof *feed);
    if (!feed)
        return TP_ERROR_MEMORY;
    memcpy(feed->name, name, length + 1);
    tp_channel_init(&feed->channel);
    pthread_mutex_lock(&self->mutex);
    tp_status status = tp_socket_listen(self->directory, feed->address, &feed->listener);
    if (status == TP_OK)
        *out = self->feeds[self->feed_count++] = feed;
    else
        free(feed);
    pthread_mutex_unlock(&self->mutex);
    tp_publisher_wake(self);
    return status;
}

static tp_status find_context(tp_publisher *self, int cuda_index, tp_stream stream, tp_context **context)
{
    for (const tp_cuda_context *cuda = self->contexts; cuda; cuda = cuda->next)
        if ((*context = cuda->context)->backend->index == cuda_index)
            return TP_OK;
    TP_TRY(tp_cuda_refuse_capture(stream));
    TP_TRY(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), TP_DEVICE_CUDA, cuda_index}, context));
    tp_cuda_context *cuda = tp_alloc(sizeof *cuda);
    if (!cuda) {
        tp_context_destroy(*context);
        return TP_ERROR_MEMORY;
    }
    *cuda = (tp_cuda_context){self->contexts, *context};
    self->contexts = cuda;
    return TP_OK;
}

tp_status tp_publish(tp_publisher *publisher, const char *name, const tp_tensor *tensor, const tp_picture *picture,
                     tp_stream stream)
{
    TP_ENTER();
    TP_REQUIRE(publisher);
    TP_REQUIRE(name);
    tp_upload upload;
    tp_published_feed *feed;
    tp_context *context = NULL;
    int cuda_index;
    TP_TRY(tp_upload_init(&upload, tensor, picture));
    TP_TRY(find_feed(publisher, name, &feed));
    TP_TRY(tp_tensor_locate(tensor, &cuda_index));
    if (cuda_index >= 0)
        TP_TRY(find_context(publisher, cuda_index, stream, &context));
    tp_status status = tp_channel_write(&feed->channel, context, &upload, stream);
    bool awaited = status == TP_OK && atomic_exchange(&feed->wanted, false);
    bool has_spares = tp_pool_next_expiry(&feed->channel.pool) != UINT64_MAX;
    if (awaited || (has_spares && !atomic_exchange(&publisher->trimming, true)))
        tp_publisher_wake(publisher);
    return status;
}

bool tp_publisher_wanted(tp_publisher *publisher, const char *name)
{
    tp_published_feed *feed;
    return publisher && name && find_feed(publisher, name, &feed) == TP_OK && atomic_load(&feed->wanted);
}
