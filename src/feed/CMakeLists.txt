# Pictures across processes and machines.
add_layer(feed
    job/budget.c job/lending.c job/points.c job/publish.c job/publisher.c job/server.c
    remote/bridge.c remote/command.c remote/download.c remote/pipe_server.c remote/remote.c
    watch/feed.c watch/link.c watch/list.c watch/subscription.c
    wire/connection.c wire/pipe.c wire/protocol.c wire/sockets.c)
