#include "tab.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <png.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <turbojpeg.h>
#include <unistd.h>

enum {
    BITS = 8,
    CODES = 1 << (BITS - 1), /* frames before the numbers repeat; the top bit is for the stripes below the first */
    STRIPES = 16,            /* in a frame */
    IN_FLIGHT = 2,
    MOST_SAMPLES = 4096,
    MOST_REPLY_BYTES = 8 << 20,
};

typedef struct requester {
    tab *owner;
    pthread_t thread;
    long number; /* of its next patch */
} requester;

struct tab {
    bench *b;
    VkExtent2D size, canvas;
    tab_link link;
    tp_publisher *publisher;
    tp_tensor all; /* frame n is the view that starts at stripe n % CODES */
    pid_t server;
    unsigned short port;
    char token[40];
    requester requesters[IN_FLIGHT];

    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t drew;
    double link_free_at;
    long next_patch, last_patch;
    uint8_t *rgba;
    bool *lossy; /* for each row */
    int published, shown;
    double published_at[CODES];
    int samples;
    double latencies[MOST_SAMPLES], ages[MOST_SAMPLES];
};

static uint32_t stripe_rows(const tab *self)
{
    return self->size.height / STRIPES;
}

/* The bar code takes this part of the width: a half, or an eighth. */
static uint32_t code_share(const tab *self)
{
    return self->link.is_steered ? 8 : 2;
}

/* Waves of many lengths, each as strong as it is long, as in a natural image; and a sensor's noise. viser_row.py has
 * the same. */
static float photograph(size_t x, size_t y, size_t channel, size_t index)
{
    float value = 0.5f + ((float)inputs_code(index) / 255 - 0.5f) / 25, length = 160, strength = 0.2f;
    for (int wave = 1; wave <= 7; wave++) {
        value += strength * sinf(((float)x * cosf(2.4f * (float)wave) + (float)y * sinf(2.4f * (float)wave)) / length +
                                 (float)channel / (float)wave);
        length /= 2.1f;
        strength /= 1.7f;
    }
    return value;
}

/* The left of stripe n has the bits of n, in black and white. */
static void make_frames(tab *self)
{
    uint32_t width = self->size.width, rows = self->size.height + CODES * stripe_rows(self);
    size_t count = (size_t)3 * rows * width;
    float *values = compute_alloc(TP_DEVICE_CPU, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        size_t x = i % width, y = i / width % rows, bit = x * code_share(self) * BITS / width;
        values[i] = bit < BITS              ? (float)(y / stripe_rows(self) >> bit & 1)
                    : self->link.is_steered ? photograph(x, y, i / width / rows, i)
                                            : (float)inputs_code(i) / 255;
    }
    void *data = compute_alloc(self->b->device, count * sizeof *values);
    compute_copy(self->b->device, data, values, count * sizeof *values);
    compute_free(TP_DEVICE_CPU, values);
    self->all = (self->b->device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(data, TP_F32, 3,
                                                                                     (int64_t[]){3, rows, width});
}

static int read_code(const tab *self, uint32_t stripe)
{
    size_t y = (2 * stripe + 1) * stripe_rows(self) * self->canvas.height / self->size.height / 2;
    int code = 0;
    for (size_t bit = 0; bit < BITS; bit++)
        code |= (self->rgba[4 * (y * self->canvas.width +
                                 (2 * bit + 1) * self->canvas.width / BITS / 2 / code_share(self))] > 127)
                << bit;
    return code;
}

static void publish_code(tab *self, int code)
{
    tp_tensor frame = self->all;
    frame.data = (float *)frame.data + (size_t)code * stripe_rows(self) * self->size.width;
    frame.shape[1] = self->size.height;
    CHECK(tp_publish(self->publisher, TAB_FEED, &frame, NULL, self->b->stream));
}

void tab_answer(tab *self, int move)
{
    publish_code(self, move % CODES);
}

/* Starts the clock of the next frame, and returns its code. */
static int begin_frame(tab *self)
{
    pthread_mutex_lock(&self->mutex);
    int code = self->published++ % CODES;
    self->published_at[code] = now_us();
    pthread_mutex_unlock(&self->mutex);
    return code;
}

void tab_publish(tab *self)
{
    publish_code(self, begin_frame(self));
}

typedef struct response {
    char *head, *body; /* free the head */
    size_t bytes;      /* of the body */
} response;

/* HTTP/1.0, so the reply ends where the connection does. `request` is a method and a path with a query. */
static response ask(const tab *self, const char *request, const char *body)
{
    struct sockaddr_in address = {AF_INET, htons(self->port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char *text = malloc(MOST_REPLY_BYTES); /* not zeroed, which would take a millisecond */
    host_check(text && fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "connecting", NULL);
    dprintf(fd, "%s&view=bench HTTP/1.0\r\nX-Tensorpane-Key: %s\r\nContent-Length: %zu\r\n\r\n%s", request, self->token,
            strlen(body), body);
    ssize_t length = recv(fd, text, MOST_REPLY_BYTES - 1, MSG_WAITALL);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *end = strstr(text, "\r\n\r\n");
    host_check(end && text[sizeof "HTTP/1.0"] == '2', request, NULL);
    text[end - text] = '\0';
    char *rest = text + (end - text) + 4;
    return (response){text, rest, (size_t)(text + length - rest)};
}

static void send_input(const tab *self, const char *word, double x, const char *rest)
{
    char line[64];
    snprintf(line, sizeof line, "%s %g 20 %s", word, x, rest);
    free(ask(self, "POST /input?", line).head);
}

void tab_press(tab *self, double x)
{
    send_input(self, "down", x, "2");
}

void tab_move(tab *self, int move, double x)
{
    host_check(begin_frame(self) == move % CODES, "the order of the moves", NULL);
    send_input(self, "move", x, "0");
}

/* Returns RGBA pixels to free. */
static uint8_t *decode(response patch, bool is_jpeg, int *width, int *height)
{
    png_image png = {.version = PNG_IMAGE_VERSION};
    tjhandle jpeg = tjInitDecompress();
    uint8_t *bytes = (uint8_t *)patch.body;
    bool good = is_jpeg ? tjDecompressHeader(jpeg, bytes, patch.bytes, width, height) == 0
                        : png_image_begin_read_from_memory(&png, bytes, patch.bytes);
    host_check(good, "reading a patch's size", NULL);
    if (!is_jpeg) {
        *width = (int)png.width;
        *height = (int)png.height;
        png.format = PNG_FORMAT_RGBA;
    }
    uint8_t *rgba = compute_alloc(TP_DEVICE_CPU, (size_t)4 * *width * *height);
    good = is_jpeg ? tjDecompress2(jpeg, bytes, patch.bytes, rgba, *width, 0, *height, TJPF_RGBA, 0) == 0
                   : png_image_finish_read(&png, NULL, rgba, 0, NULL);
    host_check(good, "decoding a patch", NULL);
    tjDestroy(jpeg);
    return rgba;
}

/* With the mutex held. */
static void note_frame(tab *self, double arrived_at)
{
    int code = read_code(self, 0);
    if (code == self->shown || code >= CODES || read_code(self, 1) != code + 1)
        return;
    double now = now_us(), outdated_at = self->published_at[(self->shown + 1) % CODES];
    if (self->shown >= 0 && self->samples < MOST_SAMPLES) {
        self->latencies[self->samples] = (self->link.is_steered ? arrived_at : now) - self->published_at[code];
        self->ages[self->samples++] = now - outdated_at;
    }
    self->shown = code;
}

/* Waits for the patch before it to be drawn. */
static void draw(tab *self, long number, response patch)
{
    static const char ROWS[] = "X-Tensorpane-Rows:";
    char *at = strstr(patch.head, ROWS);
    long top = at ? strtol(at + sizeof ROWS, &at, 10) : 0, rows = at ? strtol(at, NULL, 10) : 0;
    bool is_jpeg = strstr(patch.head, "image/jpeg");
    int width = 0, height = 0;
    double arrived_at = now_us();
    uint32_t *pixels = rows ? (uint32_t *)decode(patch, is_jpeg, &width, &height) : NULL;
    pthread_mutex_lock(&self->mutex);
    while (self->next_patch != number)
        pthread_cond_wait(&self->drew, &self->mutex);
    for (long y = 0; y < rows; y++) {
        uint32_t *to = (uint32_t *)self->rgba + (top + y) * self->canvas.width;
        if (height == rows)
            memcpy(to, pixels + y * width, sizeof *to * (size_t)width);
        for (uint32_t x = 0; x < self->canvas.width && height != rows; x++)
            to[x] = pixels[y * height / rows * width + x * width / self->canvas.width];
        self->lossy[top + y] = is_jpeg;
    }
    note_frame(self, arrived_at);
    self->next_patch++;
    pthread_cond_broadcast(&self->drew);
    pthread_mutex_unlock(&self->mutex);
    compute_free(TP_DEVICE_CPU, pixels);
}

static void sleep_until(double time_us)
{
    usleep((useconds_t)fmax(time_us - now_us(), 0));
}

/* When a reply that the server has just sent would arrive. Replies queue for the link. */
static double arrival_time(tab *self, response reply)
{
    double bits = 8 * (double)(reply.body - reply.head + reply.bytes);
    pthread_mutex_lock(&self->mutex);
    double sent_at = self->link_free_at =
        fmax(self->link_free_at, now_us()) + (self->link.bits_per_second ? 1e6 * bits / self->link.bits_per_second : 0);
    pthread_mutex_unlock(&self->mutex);
    return sent_at + self->link.round_trip_us / 2;
}

static bool is_wanted(tab *self, long number)
{
    pthread_mutex_lock(&self->mutex);
    bool wanted = number <= self->last_patch;
    pthread_mutex_unlock(&self->mutex);
    return wanted;
}

static void *request_patches(void *user)
{
    requester *me = user;
    tab *self = me->owner;
    for (char request[80]; is_wanted(self, me->number); me->number += IN_FLIGHT) {
        sleep_until(now_us() + self->link.round_trip_us / 2);
        snprintf(request, sizeof request, "GET /patch?number=%ld&drawn=%ld", me->number, me->number - IN_FLIGHT);
        response patch = ask(self, request, "");
        sleep_until(arrival_time(self, patch));
        draw(self, me->number, patch);
        free(patch.head);
    }
    return NULL;
}

/* Runs the command that lies beside this program, and reads its URL. */
static bool start_server(tab *self)
{
    char path[PATH_MAX] = "", pid[16], url[128] = "";
    host_check(readlink("/proc/self/exe", path, sizeof path - 1) > 0, "finding this program", NULL);
    *strrchr(path, '-') = '\0';
    snprintf(pid, sizeof pid, "%d", getpid());
    int ends[2];
    posix_spawn_file_actions_t files;
    host_check(pipe2(ends, O_CLOEXEC) == 0, "pipe2", NULL);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    char *arguments[] = {path, "watch", "--serve", "--pid", pid, "--with-parent", NULL};
    bool started = posix_spawn(&self->server, path, &files, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    bool serves = read(ends[0], url, sizeof url - 1) > 0;
    close(ends[0]);
    if (serves) {
        self->port = (unsigned short)strtol(strrchr(url, ':') + 1, NULL, 10);
        sscanf(strchr(url, '=') + 1, "%39s", self->token);
    } else if (started) {
        waitpid(self->server, NULL, 0);
    }
    return serves;
}

tab *tab_open(bench *b, VkExtent2D size, tab_link link)
{
    tab *self = compute_alloc(TP_DEVICE_CPU, sizeof *self);
    *self = (tab){b,
                  size,
                  link.is_steered ? size : (VkExtent2D){size.width * 2 / 3, size.height * 2 / 3},
                  link,
                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                  .drew = PTHREAD_COND_INITIALIZER,
                  .last_patch = LONG_MAX,
                  .shown = -1};
    setenv("TENSORPANE_PAINT", "auto", 1);
    if (!start_server(self)) {
        compute_free(TP_DEVICE_CPU, self);
        return NULL;
    }
    self->rgba = compute_alloc(TP_DEVICE_CPU, (size_t)4 * self->canvas.width * self->canvas.height);
    self->lossy = compute_alloc(TP_DEVICE_CPU, self->canvas.height);
    make_frames(self);
    CHECK(tp_publisher_create(&self->publisher));
    tab_publish(self);

    char request[80];
    snprintf(request, sizeof request, "POST /open?width=%u&height=%u&scale=1", self->canvas.width, self->canvas.height);
    response opened = ask(self, request, "");
    long first = self->next_patch = strtol(opened.body, NULL, 10);
    free(opened.head);
    snprintf(request, sizeof request, "key %d 0", TP_KEY_TAB); /* the picture alone */
    free(ask(self, "POST /input?", request).head);
    for (int i = 0; i < IN_FLIGHT; i++) {
        requester *each = &self->requesters[i];
        *each = (requester){self, .number = first + i};
        host_check(pthread_create(&each->thread, NULL, request_patches, each) == 0, "pthread_create", NULL);
    }
    host_check(tab_check(self), "the tab's first frame", NULL);
    return self;
}

void tab_close(tab *self)
{
    pthread_mutex_lock(&self->mutex);
    self->last_patch = self->next_patch + IN_FLIGHT - 1;
    pthread_mutex_unlock(&self->mutex);
    tab_publish(self); /* so that the requests in flight need not time out */
    for (int i = 0; i < IN_FLIGHT; i++)
        pthread_join(self->requesters[i].thread, NULL);
    free(ask(self, "POST /close?", "").head);
    kill(self->server, SIGTERM);
    waitpid(self->server, NULL, 0);
    tp_publisher_destroy(self->publisher);
    compute_free(self->b->device, self->all.data);
    compute_free(TP_DEVICE_CPU, self->rgba);
    compute_free(TP_DEVICE_CPU, self->lossy);
    compute_free(TP_DEVICE_CPU, self);
}

tp_publisher *tab_publisher(const tab *self)
{
    return self->publisher;
}

void tab_forget_samples(tab *self)
{
    pthread_mutex_lock(&self->mutex);
    self->samples = 0;
    pthread_mutex_unlock(&self->mutex);
}

pid_t tab_server(const tab *self)
{
    return self->server;
}

uint64_t tab_frames_seen(tab *self)
{
    pthread_mutex_lock(&self->mutex);
    int seen = self->samples;
    pthread_mutex_unlock(&self->mutex);
    return seen;
}

double tab_cpu_us(tab *self)
{
    double sum = 0;
    clockid_t clock;
    for (int i = 0; i < IN_FLIGHT; i++)
        sum += pthread_getcpuclockid(self->requesters[i].thread, &clock) == 0 ? clock_us(clock) : 0;
    return sum;
}

bool tab_check(tab *self)
{
    double deadline = now_us() + 3e7;
    pthread_mutex_lock(&self->mutex);
    int last = (self->published - 1) % CODES;
    while ((self->shown != last || memchr(self->lossy, true, self->canvas.height)) && now_us() < deadline)
        pthread_cond_wait(&self->drew, &self->mutex);
    bool right = now_us() < deadline;
    for (int stripe = 0; stripe < STRIPES; stripe++)
        right &= read_code(self, stripe) == last + stripe;
    pthread_mutex_unlock(&self->mutex);
    return right;
}

double tab_latency_us(tab *self)
{
    return median(self->latencies, self->samples);
}

void tab_summarise_latencies(tab *self, row *result)
{
    summarise(result, self->latencies, self->samples);
}

void tab_summarise_ages(tab *self, row *result)
{
    summarise(result, self->ages, self->samples);
}
