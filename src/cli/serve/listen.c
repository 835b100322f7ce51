#include "listen.h"
#include "cli.h"

#include <errno.h>
#include <netinet/in.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* Fills in all but the socket. An address that stands for every interface becomes the machine's name. */
static void describe(listener *self)
{
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof bound;
    struct utsname machine;
    char number[NI_MAXHOST] = "";
    getsockname(self->socket, (struct sockaddr *)&bound, &length);
    getnameinfo((struct sockaddr *)&bound, length, number, sizeof number, self->port, sizeof self->port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    self->loopback = strncmp(number, "127.", 4) == 0 || strcmp(number, "::1") == 0;
    if ((strcmp(number, "0.0.0.0") == 0 || strcmp(number, "::") == 0) && uname(&machine) == 0)
        snprintf(self->host, sizeof self->host, "%s", machine.nodename);
    else
        snprintf(self->host, sizeof self->host, bound.ss_family == AF_INET6 ? "[%s]" : "%s", number);
}

int listener_open(listener *self, const char *host, uint16_t port)
{
    struct addrinfo *addresses, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    *self = (listener){.socket = -1};
    host = host ? host : "127.0.0.1";
    snprintf(self->port, sizeof self->port, "%u", port);
    int error = getaddrinfo(host, self->port, &hints, &addresses);
    if (error)
        return cli_fail("cannot listen on \"%s\": %s", host, gai_strerror(error));
    /* A port that is taken at one of a name's addresses is an error: a browser might go there with the token. */
    for (const struct addrinfo *at = addresses; at && self->socket < 0 && error != EADDRINUSE; at = at->ai_next) {
        self->socket = listen_at(at);
        error = errno;
    }
    freeaddrinfo(addresses);
    if (self->socket < 0)
        return cli_fail("cannot listen on %s, port %u: %s%s", host, port, strerror(error),
                        error == EADDRINUSE ? "; port 0 takes any that is free" : "");
    describe(self);
    return EXIT_DONE;
}

int listener_announce(const listener *self, const char *token)
{
    struct utsname machine = {0};
    const struct passwd *user = getpwuid(getuid());
    uname(&machine);
    if (self->loopback)
        fprintf(stderr, "tensorpane: to open the URL on another machine, run this there: ssh -N -L %s:%s:%s %s%s%s\n",
                self->port, self->host, self->port, user ? user->pw_name : "", user ? "@" : "", machine.nodename);
    else
        fputs("tensorpane: warning: the traffic is plain HTTP, so whoever can read this network sees the pictures and "
              "the token. Without --host, `ssh -L` encrypts it.\n",
              stderr);
    printf("http://%s:%s/?key=%s\n", self->host, self->port, token);
    return fflush(stdout) == 0 ? EXIT_DONE : cli_fail("the URL could not be written: %s", strerror(errno));
}
