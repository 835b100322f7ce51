/* Takes the place of the server in a build without its libraries. No server is ever made, so only create and destroy
 * are reached. */
#include "server.h"

int server_create(const tp_viewer_desc *tabs, const cli_options *options, cli_server **server)
{
    return cli_fail("this build has no --serve; install libmicrohttpd-dev and libturbojpeg0-dev, or the like, and "
                    "build again with TENSORPANE_SERVE on");
}

void server_destroy(cli_server *server, const char *reason)
{
}

tp_status server_wait_frame(cli_server *server)
{
    return TP_CLOSED;
}
