/* Stands in for a browser's tab on `tensorpane watch --serve`. It asks for patches as the page does, and decodes them.
 *
 * Its frames have a bar code of the frame's number. The rest is noise, which is the worst case for JPEG; or, in a tab
 * that is steered, like a photograph. */
#ifndef TAB_H
#define TAB_H

#include "bench.h"

#include <sys/types.h>

#define TAB_FEED "tab"

typedef struct tab tab;

typedef struct tab_link {
    double bits_per_second; /* 0: loopback as it is */
    double round_trip_us;
    bool is_steered;
} tab_link;

/* Starts a server on this process's feeds, and returns once the tab shows frame 0. NULL if there is no server to be
 * had. The tab has two thirds of the frames' size, or all of it if it is steered. */
tab *tab_open(bench *b, VkExtent2D size, tab_link link);
void tab_close(tab *self);

/* Publishes the next frame. */
void tab_publish(tab *self);

/* For a tab that is steered. It presses the right button and moves the cursor, and the job answers a move with the
 * frame of that number. */
void tab_press(tab *self, double x);
void tab_move(tab *self, int move, double x);
void tab_answer(tab *self, int move);
tp_publisher *tab_publisher(const tab *self);

void tab_forget_samples(tab *self);

pid_t tab_server(const tab *self);
uint64_t tab_frames_seen(tab *self);
double tab_cpu_us(tab *self); /* of its own threads */

/* Waits for the last frame to come without loss, and checks it. */
bool tab_check(tab *self);

/* The rest are for after tab_check. A latency is the time from publishing a frame to having decoded it; or in a tab
 * that is steered, from sending the move to having received the frame. */
double tab_latency_us(tab *self); /* the median */
void tab_summarise_latencies(tab *self, row *result);

/* Summarises how long the picture had been out of date, each time that a newer one replaced it. */
void tab_summarise_ages(tab *self, row *result);

#endif
