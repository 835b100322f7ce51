/* Stands in for a browser's tab on `tensorpane watch --serve`. It asks for patches as the page does, and decodes them.
 *
 * Its frames are noise, which is the worst case for JPEG, beside a bar code of the frame's number. */
#ifndef TAB_H
#define TAB_H

#include "bench.h"

#include <sys/types.h>

typedef struct tab tab;

typedef struct tab_link {
    double bits_per_second; /* 0: loopback as it is */
    double round_trip_us;
} tab_link;

/* Starts a server on this process's feeds, and returns once the tab shows frame 0. NULL if there is no server to be
 * had. The tab has two thirds of the frames' size. */
tab *tab_open(bench *b, VkExtent2D size, tab_link link);
void tab_close(tab *self);

/* Publishes the next frame. */
void tab_publish(tab *self);

pid_t tab_server(const tab *self);
uint64_t tab_frames_seen(tab *self);
double tab_cpu_us(tab *self); /* of its own threads */

/* Waits for the last frame to come without loss, and checks it. */
bool tab_check(tab *self);

/* These two are for after tab_check. The median time from publishing a frame to having decoded it. */
double tab_latency_us(tab *self);

/* Summarises how long the picture had been out of date, each time that a newer one replaced it. */
void tab_summarise_ages(tab *self, row *result);

#endif
