/* A watcher's connection to one job, and choosing the jobs. */
#include "feed/link.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_MESSAGE_BYTES = 1 << 30, MAX_GENERATIONS = 64 };

tp_status tp_link_create(const tp_directories *directories, const char *name, tp_link **out)
{
    int socket;
    *out = NULL;
    TP_TRY(tp_socket_connect(directories, name, &socket));
    tp_link *link = *out = tp_alloc(sizeof *link);
    if (!link) {
        close(socket);
        return TP_ERROR_MEMORY;
    }
    link->references = 1;
    link->pid = tp_socket_peer(socket);
    snprintf(link->name, sizeof link->name, "%s", name);
    pthread_mutex_init(&link->send_mutex, NULL);
    tp_connection_init(&link->connection, socket, MAX_MESSAGE_BYTES);
    return TP_OK;
}

void tp_link_release(tp_link *link)
{
    if (!link || atomic_fetch_sub(&link->references, 1) > 1)
        return;
    tp_connection_finish(&link->connection);
    tp_block_free(&link->offers);
    pthread_mutex_destroy(&link->send_mutex);
    free(link);
}

void tp_link_send(tp_link *link, const tp_message *message)
{
    /* A watcher has only a few messages under way for each lane, so a socket that is full is a broken job's. */
    pthread_mutex_lock(&link->send_mutex);
    if (!link->connection.out.count && tp_connection_send(&link->connection, message, -1) == TP_FULL)
        shutdown(link->connection.socket, SHUT_RDWR);
    pthread_mutex_unlock(&link->send_mutex);
}

static tp_status check_order(tp_link *link, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    if (message->kind == TP_REFUSAL)
        return tp_fail(TP_ERROR_STATE, "the job refused: %s", message->text);
    if (message->kind >= TP_LIST || (message->kind == TP_HELLO) != !link->offers.data)
        return tp_malformed("it is not a job's, or is out of order");
    if (message->kind != TP_HELLO)
        return TP_OK;
    link->rank = message->job.rank;
    return tp_block_import(packet->fd, message->job.offers_offset, TP_MAX_LANES * sizeof(uint64_t), true,
                           &link->offers);
}

tp_status tp_link_receive(tp_link *link, uint64_t deadline, tp_packet *packet)
{
    tp_status status;
    while ((status = tp_connection_receive(&link->connection, &packet->message, &packet->fd)) == TP_EMPTY &&
           tp_now() < deadline)
        poll(&(struct pollfd){link->connection.socket, POLLIN}, 1, tp_ms_until(deadline));
    TP_TRY(status);
    status = check_order(link, packet);
    if (status != TP_OK || packet->message.kind != TP_FRAME) {
        tp_close_if_open(packet->fd);
        packet->fd = -1;
    }
    return status;
}

tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs)
{
    TP_TRY(tp_desc_read(filter, sizeof *filter, theirs, "tp_feed_filter"));
    if (filter->flags & ~(uint32_t)(TP_FILTER_RANK | TP_FILTER_DESCENDANTS) ||
        (filter->rank && !(filter->flags & TP_FILTER_RANK)))
        return tp_fail(TP_ERROR_INVALID, "tp_feed_filter has unknown flags, or a rank without TP_FILTER_RANK");
    return TP_OK;
}

/* 0 if it cannot be read. */
static int parent_of(int pid)
{
    char path[32], line[256];
    long parent = 0;
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *file = fopen(path, "re");
    while (file && !parent && fgets(line, sizeof line, file))
        parent = strncmp(line, "PPid:", 5) == 0 ? strtol(line + 5, NULL, 10) : 0;
    if (file)
        fclose(file);
    return (int)parent;
}

bool tp_feed_filter_takes_pid(const tp_feed_filter *filter, int pid)
{
    int generations = filter->flags & TP_FILTER_DESCENDANTS ? MAX_GENERATIONS : 0;
    while (filter->pid && pid > 0 && pid != filter->pid && generations-- > 0)
        pid = parent_of(pid);
    return !filter->pid || pid == filter->pid;
}

bool tp_feed_filter_takes_rank(const tp_feed_filter *filter, int32_t rank)
{
    return !(filter->flags & TP_FILTER_RANK) || filter->rank == rank;
}

bool tp_feed_filter_takes_name(const tp_feed_filter *filter, const char *name)
{
    bool named = !filter->names || !filter->names[0];
    for (const char *const *wanted = filter->names; !named && *wanted; wanted++)
        named = strcmp(*wanted, name) == 0;
    return named;
}
