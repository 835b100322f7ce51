/* Where demo, view and watch show their panes: in a window, or with --serve in a browser. */
#pragma once

#include "options.h"

typedef struct cli_screen {
    tp_viewer *viewer;         /* offscreen with --serve, where each tab's viewer shares its panes */
    struct cli_server *server; /* NULL until cli_screen_start, and for a window */
    double fps, input_fps;     /* 0: the library's default */
    void (*on_drop)(struct cli_screen *screen, const char *path); /* may be NULL */
} cli_screen;

/* Creates the viewer. */
tp_status cli_screen_init(cli_screen *screen, const cli_options *options, const char *title);

/* Catches signals. With --serve, it also starts the server and prints its URL. Returns an exit status. */
int cli_screen_start(cli_screen *screen, const cli_options *options);

/* tp_viewer_show_as on the default stream, safe against tabs that open or close meanwhile. */
tp_status cli_screen_show(cli_screen *screen, const char *name, const tp_tensor *tensor, const tp_picture *picture);

/* The same for tp_viewer_restore. */
tp_status cli_screen_restore(cli_screen *screen, uint32_t set, const tp_pane_copy *const *panes);

/* Waits up to WAKE_MS for the window's events, and acts on Ctrl+S and on dropped files. The next call does too. */
tp_status cli_screen_wait(cli_screen *screen);

/* For a loop that steps once a draw. TP_EMPTY if it is not time yet, as when the window or every tab is hidden. */
tp_status cli_screen_wait_frame(cli_screen *screen);

/* Tabs keep their last picture, and show the reason; NULL gives a general one. */
void cli_screen_finish(cli_screen *screen, const char *reason);
