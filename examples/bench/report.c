/* Timing a way, and printing the rows. */
#include "bench.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ROWS = 512, ROUNDS = 9, SINGLES = 15 };

static row rows[MOST_ROWS];
static int row_count;

double clock_us(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

double now_us(void)
{
    return clock_us(CLOCK_MONOTONIC);
}

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

double median(double *samples, int count)
{
    qsort(samples, count, sizeof *samples, compare);
    return samples[count / 2];
}

void summarise(row *result, double *samples, int count)
{
    result->median_us = median(samples, count);
    result->min_us = samples[0];
    result->max_us = samples[count - 1];
}

static void run_round(way *subject, int frames)
{
    for (int frame = 0; frame < frames; frame += subject->batch)
        subject->run(subject, frame);
}

void measure(const bench *b, row *result, way *subject)
{
    /* From idle: how long the calls take, and how long until their frames are done. This warms up as well. */
    double host_times[SINGLES], latencies[SINGLES], samples[ROUNDS];
    int singles = b->quick ? 1 : SINGLES, rounds = b->quick ? 1 : ROUNDS;
    for (int i = 0; i < singles; i++) {
        double start = now_us();
        subject->run(subject, i * subject->batch + 1);
        host_times[i] = (now_us() - start) / subject->batch;
        subject->drain(subject);
        latencies[i] = now_us() - start;
    }
    result->host_us = median(host_times, singles);
    result->latency_us = median(latencies, singles);

    /* Flat out. Fast ways get longer rounds, so that filling and draining count for little. */
    int frames = ROUND_FRAMES * (b->quick || result->latency_us > 1000 * subject->batch ? 1 : 4);
    for (int i = 0; i < rounds; i++) {
        double start = now_us();
        run_round(subject, frames);
        subject->drain(subject);
        samples[i] = (now_us() - start) / frames;
    }
    summarise(result, samples, rounds);
    report_end(result, subject->check(subject, frames - 1));
    subject->destroy(subject);
}

bool report_wants(const bench *b, const char *name)
{
    return !b->only || fnmatch(b->only, name, FNM_EXTMATCH) == 0;
}

bool report_begin(const bench *b, row *result, const char *name, VkExtent2D size)
{
    if (!report_wants(b, name))
        return false;
    *result = (row){.size = size};
    snprintf(result->name, sizeof result->name, "%s", name);
    if (!b->quick)
        fprintf(stderr, "[%3d] %s at %ux%u\n", row_count + 1, name, size.width, size.height);
    return true;
}

void report_end(const row *result, bool correct)
{
    if (!correct)
        fprintf(stderr, "%s at %ux%u gave wrong pixels\n", result->name, result->size.width, result->size.height);
    host_check(correct && row_count < MOST_ROWS, "the row", NULL);
    rows[row_count++] = *result;
}

static void print_member(const char *key, double value)
{
    if (value != 0)
        printf(", \"%s\": %.2f", key, value);
}

static void print_json(const char *gpu, const char *driver)
{
    printf("{\"gpu\": \"%s\", \"driver\": \"%s\", \"rows\": [", gpu, driver);
    for (const row *r = rows; r < rows + row_count; r++) {
        printf("%s\n  {\"name\": \"%s\", \"size\": \"%ux%u\"", r == rows ? "" : ",", r->name, r->size.width,
               r->size.height);
        print_member("median_us", r->median_us);
        print_member("min_us", r->min_us);
        print_member("max_us", r->max_us);
        print_member("host_us", r->host_us);
        print_member("latency_us", r->latency_us);
        print_member("copy_us", r->copy_us);
        print_member("slowdown_percent", r->slowdown);
        print_member("new_frames_per_second", r->new_frames);
        print_member("cores", r->cores);
        putchar('}');
    }
    puts("\n]}");
}

static void print_table(const char *gpu, const char *driver)
{
    printf("%s, driver %s. Microseconds a frame; every row's output was checked.\n\n", gpu, driver);
    printf("%-36s %9s %9s %9s %9s\n", "row", "size", "median", "min", "max");
    for (const row *r = rows; r < rows + row_count; r++) {
        printf("%-36s %4ux%-4u %9.1f %9.1f %9.1f", r->name, r->size.width, r->size.height, r->median_us, r->min_us,
               r->max_us);
        if (r->copy_us > 0)
            printf("   %3.0f%% of a copy's speed", 100 * r->copy_us / r->median_us);
        if (r->host_us > 0)
            printf("   host %6.1f", r->host_us);
        if (r->latency_us > 0)
            printf("   latency %7.1f", r->latency_us);
        if (r->new_frames > 0)
            printf("   %.0f new frames a second", r->new_frames);
        if (r->cores > 0)
            printf(" on %.1f cores, %+.2f%%", r->cores, r->slowdown);
        putchar('\n');
    }
}

bool report_print(const char *gpu, const char *driver, bool json)
{
    if (row_count)
        (json ? print_json : print_table)(gpu, driver);
    return row_count;
}
