#include "feed/watch/link.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

tp_status tp_link_create(tp_remote *remote, const tp_directories *directories, const char *name, tp_link **out)
{
    static _Atomic uint32_t last_serial;
    *out = NULL;
    TP_NEW(tp_link, link);
    int fd;
    TP_TRY_OR(remote ? tp_remote_connect(remote, name, &fd, &link->failures, &link->host)
                     : tp_socket_connect(directories, name, &fd),
              free(link));
    *out = link;
    link->references = 1;
    link->serial = ++last_serial;
    tp_remote_retain(link->remote = remote);
    int peer = remote ? 0 : tp_socket_peer(fd);
    link->local_pid = peer == getpid() ? tp_socket_name_pid(name) : peer;
    link->pid = link->local_pid > 0 ? link->local_pid : tp_socket_name_pid(name);
    snprintf(link->name, sizeof link->name, "%s", name);
    pthread_mutex_init(&link->send_mutex, NULL);
    tp_connection_init(&link->connection, fd);
    return TP_OK;
}

void tp_link_release(tp_link *link)
{
    if (!link || atomic_fetch_sub(&link->references, 1) > 1)
        return;
    tp_connection_finish(&link->connection);
    tp_block_free(&link->offers);
    tp_remote_release(link->remote);
    pthread_mutex_destroy(&link->send_mutex);
    free(link);
}

int tp_link_free_lane(const tp_link *link)
{
    for (int lane = 0; lane < TP_MAX_LANES; lane++)
        if (!link->lanes[lane])
            return lane;
    return -1;
}

tp_link_text tp_link_describe(const tp_link *link)
{
    tp_link_text about;
    snprintf(about.text, sizeof about.text, "process %d%s%s", link->pid, link->remote ? " on " : "", link->host.name);
    return about;
}

void tp_link_send(tp_link *link, const tp_message *message)
{
    pthread_mutex_lock(&link->send_mutex);
    if (tp_connection_send(&link->connection, message) < TP_OK) {
        link->overflowed = true;
        shutdown(link->connection.socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&link->send_mutex);
}

bool tp_link_flush(tp_link *link)
{
    pthread_mutex_lock(&link->send_mutex);
    tp_status status = tp_connection_flush(&link->connection);
    pthread_mutex_unlock(&link->send_mutex);
    return status == TP_OK;
}

static tp_status check_order(tp_link *link, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    if (message->kind == TP_REFUSAL)
        return tp_fail(TP_ERROR_STATE, "the job refused: %s", message->text);
    if (message->kind >= TP_LIST || (message->kind == TP_HELLO) == link->greeted)
        return tp_malformed("it is not a job's, or is out of order");
    if (message->kind != TP_HELLO)
        return TP_OK;
    link->rank = message->job.rank;
    if (!link->remote)
        TP_TRY(tp_block_import(packet->fd, message->job.offers_offset, TP_MAX_LANES * sizeof(uint64_t), true,
                               &link->offers));
    link->greeted = true;
    return TP_OK;
}

tp_status tp_link_receive(tp_link *link, uint64_t deadline, tp_packet *packet)
{
    tp_status status;
    tp_link_flush(link);
    while ((status = tp_connection_receive(&link->connection, &packet->message, &packet->fd)) == TP_EMPTY &&
           tp_now() < deadline)
        poll(&(struct pollfd){link->connection.socket, POLLIN}, 1, tp_ms_until(deadline));
    if (status == TP_CLOSED && link->overflowed)
        return tp_fail(TP_ERROR_LIMIT, "the job has left thousands of messages unread; is it stopped?");
    TP_TRY(status == TP_CLOSED && link->remote ? tp_remote_explain_close(link->remote, link->failures) : status);
    packet->is_remote = link->remote;
    status = check_order(link, packet);
    if (status != TP_OK || packet->message.kind != TP_FRAME) {
        tp_close_if_open(packet->fd);
        packet->fd = -1;
    }
    return status;
}
