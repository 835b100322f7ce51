# Pictures and controls across processes and machines.
add_layer(feed
    controls/accept.c controls/camera.c controls/control.c controls/events.c controls/mirror.c controls/pace.c
    controls/pose.c controls/table.c controls/text.c controls/wait.c controls/widgets.c
    job/budget.c job/input.c job/lending.c job/publish.c job/publisher.c job/server.c job/subscriber.c job/table.c
    pipe/download.c pipe/lane.c pipe/server.c
    remote/bridge.c remote/command.c remote/remote.c
    watch/controls.c watch/feed.c watch/filter.c watch/imports.c watch/jobs.c watch/link.c watch/list.c watch/read.c
    watch/subscription.c
    wire/connection.c wire/pipe.c wire/process.c wire/protocol.c wire/sockets.c)
