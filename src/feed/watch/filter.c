#include "feed/watch/filter.h"

#include "feed/wire/process.h"
#include "feed/wire/sockets.h"

#include <string.h>

tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs)
{
    TP_TRY(tp_desc_read(filter, sizeof *filter, theirs, "tp_feed_filter"));
    if (filter->flags & ~(uint32_t)(TP_FILTER_RANK | TP_FILTER_DESCENDANTS | TP_FILTER_KEEP_CLOSED) ||
        (filter->rank && !(filter->flags & TP_FILTER_RANK)))
        return tp_fail(TP_ERROR_INVALID, "tp_feed_filter has unknown flags, or a rank without TP_FILTER_RANK");
    if (filter->flags & TP_FILTER_DESCENDANTS && filter->remotes)
        return tp_fail(TP_ERROR_INVALID, "TP_FILTER_DESCENDANTS is for this machine alone, and the filter has remotes");
    return TP_OK;
}

bool tp_feed_filter_takes_pid(const tp_feed_filter *filter, const char *socket_name, int local_pid)
{
    if (!filter->pid || filter->pid == local_pid)
        return true;
    return filter->flags & TP_FILTER_DESCENDANTS ? tp_process_descends_from(local_pid, filter->pid)
                                                 : filter->pid == tp_socket_name_pid(socket_name);
}

bool tp_feed_filter_takes_rank(const tp_feed_filter *filter, int32_t rank)
{
    return !(filter->flags & TP_FILTER_RANK) || filter->rank == rank;
}

bool tp_feed_filter_takes_name(const tp_feed_filter *filter, const char *name)
{
    bool named = !filter->names || !filter->names[0];
    for (const char *const *wanted = filter->names; !named && *wanted; wanted++) {
        size_t length = strlen(*wanted);
        named = strncmp(*wanted, name, length) == 0 && (!name[length] || (length && name[length - 1] == '/'));
    }
    return named;
}
