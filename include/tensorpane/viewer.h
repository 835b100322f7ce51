/* The viewer: a window that shows the newest tensor it was given, drawn by a thread of its own.
 *
 * With TP_VIEWER_OFFSCREEN there is no window: events come from a call, and images go to memory. Where a call says
 * "main thread", an offscreen viewer takes any thread, one at a time. */
#ifndef TENSORPANE_VIEWER_H
#define TENSORPANE_VIEWER_H

#include "ring.h"
#include "snapshot.h"

#define TP_MAX_PANES 512          /* counting each curve; a page of the window shows 32 */
#define TP_MAX_NAME 127           /* bytes */
#define TP_MAX_SHARING_VIEWERS 64 /* viewers that share one set of panes */

typedef struct tp_viewer tp_viewer;

/* How a tensor reaches the window. */
typedef enum tp_route {
    TP_ROUTE_AUTO = 0, /* as TENSORPANE_ROUTE says (direct, relay or host), else the best that works */
    TP_ROUTE_DIRECT,   /* the tensor's GPU paints, and presents if there is a window */
    TP_ROUTE_RELAY,    /* the window's pixels, or else the frames, go through host memory to another device */
    TP_ROUTE_HOST,     /* a CPU tensor */
} tp_route;

/* "auto", "direct", "relay" or "host"; NULL for anything else. Any thread; does not block. */
TP_API const char *tp_route_name(tp_route route);

enum {
    TP_VIEWER_NO_NAVIGATION = 1 << 0, /* the built-in keys, the toolbar, zooming and panning are off */
    TP_VIEWER_NO_VSYNC = 1 << 1,      /* frames are drawn as fast as they come */
    TP_VIEWER_BARE = 1 << 2,          /* pictures alone, with no text, bars or gutters */
    TP_VIEWER_OFFSCREEN = 1 << 3,     /* no window, and no need of a display; it is fixed at creation */
    TP_VIEWER_SAVES = 1 << 4,     /* the program saves a snapshot at Ctrl+S, so the help and the toolbar offer that */
    TP_VIEWER_VIEW_ONLY = 1 << 5, /* it shows the values of controls, but changes none, and sends a job no input */
    TP_VIEWER_REMOTE = 1 << 6,    /* its user is elsewhere: Q does nothing, and a screenshot is only an event */
};

typedef struct tp_viewer_desc {
    uint32_t struct_size TP_SIZE_OF(tp_viewer_desc);
    tp_route route;         /* a forced route that cannot work is an error when a tensor is shown */
    uint32_t width, height; /* 0: 1280 by 720, times the screen's scale */
    const char *title;      /* UTF-8; NULL: "tensorpane" */
    uint32_t flags;
    uint32_t reserved;
    /* An offscreen viewer whose panes, devices and drawing thread this offscreen one is to share. What either is shown
     * or watches appears in both. Size, zoom, look, pause, events and recording are each one's own. They may be
     * destroyed in any order. They count as one viewer for create, destroy, show, watch and record, which take one
     * thread at a time. */
    tp_viewer *share;
    /* Draws a second, for frames and input together, from 0.2 to 1000. 0: TENSORPANE_FPS, or else 60. The screen's rate
     * is a limit too. TP_VIEWER_NO_VSYNC lifts that, and the 60. */
    double max_fps;
    /* For a second after each event it keeps up with that many frames a second, whatever max_fps is. At most 1000. */
    double input_fps;
} tp_viewer_desc;

/* Opens a window, or returns TP_ERROR_NO_DISPLAY. It initialises GLFW if need be and never terminates it, and it
 * leaves GLFW's window hints at their defaults. An offscreen viewer does not touch GLFW. On Wayland, let tp_viewer_poll
 * handle the events of your own GLFW windows too: it keeps a change of size from racing with a present.
 * Main thread; blocks until the window exists. */
TP_API tp_status tp_viewer_create(const tp_viewer_desc *desc, tp_viewer **viewer);

/* Main thread; blocks as tp_ring_destroy does. */
TP_API void tp_viewer_destroy(tp_viewer *viewer);

/* Handles the window's events. Returns TP_CLOSED once the user has closed it or its display has gone, and the error if
 * drawing has failed. Main thread; poll does not block, and wait blocks until an event comes or timeout_ms has passed.
 */
TP_API tp_status tp_viewer_poll(tp_viewer *viewer);
TP_API tp_status tp_viewer_wait(tp_viewer *viewer, uint32_t timeout_ms);

/* The same until the window has drawn every frame that it was given, for programs that step once a draw. TP_EMPTY
 * after timeout_ms, as when it is hidden or paused. Offscreen, it waits until their streams have written the frames,
 * and a paused viewer returns at once. Main thread. */
TP_API tp_status tp_viewer_wait_frame(tp_viewer *viewer, uint32_t timeout_ms);

/* Shows a tensor: one kernel and one signal on stream. The window skips frames that it has no time for, and always
 * gets the last. Shape, type and device may change from call to call. A failure costs that frame alone, and a pane
 * that exists already shows the cause until the next.
 * One thread at a time, any thread. Waits for nothing, except that the first tensor from a device starts the
 * drivers, a picture that outgrows its frame allocates, and a recording holds it back so as to lose no frame. */
TP_API tp_status tp_viewer_show(tp_viewer *viewer, const tp_tensor *tensor, const tp_picture *picture,
                                tp_stream stream);

/* The same in the pane of that name, which is added if it is new. tp_viewer_show uses the name "". A name is UTF-8,
 * and is only ever drawn as text. */
TP_API tp_status tp_viewer_show_as(tp_viewer *viewer, const char *name, const tp_tensor *tensor,
                                   const tp_picture *picture, tp_stream stream);

/* Plots a tensor. One element joins the curve of that name, at *step: one small kernel on stream, and no point is
 * skipped. A tensor with one longer axis is a line, and replaces the last; so is [n, 2] of TP_F64 on the CPU, which
 * has each point's step and value, as tp_feed_read gives them. With step NULL, the calls for that name are
 * counted from 0. Names that agree up to their last slash share a pane. A curve's name takes nothing else.
 * Threads and blocking are as for tp_viewer_show. */
TP_API tp_status tp_viewer_plot(tp_viewer *viewer, const char *name, const tp_tensor *tensor, const double *step,
                                tp_stream stream);

/* The pictures and lines that are shown between these two calls are a bundle: they appear together, live and in the
 * history, and from then on no pane of theirs moves on without the others. Bundles do not nest. Do not capture or wait
 * for a frame inside one. Threads are as for tp_viewer_show; neither call blocks. */
TP_API void tp_viewer_begin_bundle(tp_viewer *viewer);
TP_API void tp_viewer_end_bundle(tp_viewer *viewer);

/* Like tp_viewer_show, but your own kernel writes the pixels. shape is a [height, width] or [height, width, 4]
 * tensor of a type up to 32 bits, whose data is ignored; device_index -1 means device 0. Write that many texels of
 * that type from the corner of tp_frame_image(frame, 0), which may be larger, then call tp_frame_end.
 * The open frame reserves its pane, the one named "", whatever else is shown meanwhile.
 * Threads and blocking are as for tp_viewer_show. */
TP_API tp_status tp_viewer_begin(tp_viewer *viewer, const tp_tensor *shape, const tp_picture *picture, tp_stream stream,
                                 tp_frame **frame);

/* Whether a frame shown now would be looked at: the viewer is visible or offscreen, not paused, and due for its next
 * one. Ask once before showing all your panes, or before each of them: once it is due, it stays true until each pane
 * that you ask for has had a frame. A pane that you begin to ask for later may wait half a second for its first.
 * Any thread; does not block. */
TP_API bool tp_viewer_wanted(tp_viewer *viewer);

/* The same for the pane of that name, by a clock of its own. Use it for panes that you show at different rates. It is
 * false while that pane is out of sight, as on another page. Any thread; does not block. */
TP_API bool tp_viewer_wanted_as(tp_viewer *viewer, const char *name);

/* Main thread; does not block. */
TP_API tp_status tp_viewer_set_title(tp_viewer *viewer, const char *title);

/* Shows a line of UTF-8 in the status line, for four seconds. Any thread; does not block. */
TP_API tp_status tp_viewer_set_message(tp_viewer *viewer, const char *message);

/* Replaces tp_viewer_desc.flags. Any thread; does not block. */
TP_API tp_status tp_viewer_set_flags(tp_viewer *viewer, uint32_t flags);

/* Gives an offscreen viewer another size. scale is that of its text and bars, from 0.25 to 8: 1 at first, and 2 for a
 * HiDPI screen. Main thread; does not block. */
TP_API tp_status tp_viewer_resize(tp_viewer *viewer, uint32_t width, uint32_t height, float scale);

typedef enum tp_event_type {
    TP_EVENT_KEY_DOWN = 1, /* again and again while it is held, then with repeat set */
    TP_EVENT_KEY_UP,
    TP_EVENT_BUTTON_DOWN,
    TP_EVENT_BUTTON_UP,
    TP_EVENT_MOVE,
    TP_EVENT_LEAVE, /* the cursor has left the window */
    TP_EVENT_SCROLL,
    TP_EVENT_DROP,       /* of a file */
    TP_EVENT_SCREENSHOT, /* the user wants one, of a TP_VIEWER_REMOTE; it cannot be sent */
} tp_event_type;

/* A key that prints is the ASCII character that it types with no modifier, in upper case. The row of digits is '0' to
 * '9' on every layout, and a key that types no ASCII is what a US keyboard has in its place. The others have GLFW's
 * values, such as these. A window's built-in keys go by the character typed instead, which may differ. */
enum {
    TP_KEY_UNKNOWN = -1, /* GLFW has no value for it, as with media keys */
    TP_KEY_ESCAPE = 256,
    TP_KEY_ENTER,
    TP_KEY_TAB,
    TP_KEY_BACKSPACE,
    TP_KEY_RIGHT = 262,
    TP_KEY_LEFT,
    TP_KEY_DOWN,
    TP_KEY_UP,
    TP_KEY_PAGE_UP,
    TP_KEY_PAGE_DOWN,
    TP_KEY_F1 = 290
};
enum { TP_BUTTON_LEFT = 1 << 0, TP_BUTTON_RIGHT = 1 << 1, TP_BUTTON_MIDDLE = 1 << 2 };
enum { TP_MODIFIER_SHIFT = 1 << 0, TP_MODIFIER_CONTROL = 1 << 1, TP_MODIFIER_ALT = 1 << 2 };

typedef struct tp_event {
    uint32_t struct_size TP_SIZE_OF(tp_event);
    tp_event_type type;
    int32_t key;
    uint32_t button;  /* that went down or up */
    uint32_t buttons; /* that are held now */
    uint32_t modifiers;
    double scroll;             /* notches away from the user */
    double window_x, window_y; /* the cursor, in pixels */
    /* The cursor in the tensor. Their floors are the column and the row, whatever the zoom and the origin. */
    double x, y;
    int64_t tile;     /* counting through the batch; -1 if the cursor is on no element */
    const char *name; /* of the pane under the cursor, or NULL; lives as long as the viewer */
    const char *path; /* of a dropped file; lives until the next call */
    uint32_t repeat;  /* 1 if the key was down already, and the keyboard repeats it; else 0 */
    uint32_t reserved;
} tp_event;

/* Takes the oldest event that polling has found, or returns TP_EMPTY. The newest 256 are kept. The buttons, scrolls and
 * keys that the toolbar or the panel of controls has used are left out.
 * Main thread; does not block. */
TP_API tp_status tp_viewer_next_event(tp_viewer *viewer, tp_event *event);

/* Acts as if the event had come from a window: the viewer reacts to it, and then tp_viewer_next_event gives it. It
 * reads type and modifiers, and what that type has of key, repeat, button, scroll and path. The built-in keys take key
 * as the character typed, and a repeat only zooms, pans, steps or changes the exposure. Buttons, moves and scrolls are
 * at window_x and window_y, and the other types leave the cursor where it is.
 * Main thread. Offscreen, keys that pause and events before a pane's first draw wait for the frames shown so far. They
 * give a frame whose stream is busy about 2 s. */
TP_API tp_status tp_viewer_send_event(tp_viewer *viewer, const tp_event *event);

/* Gives an offscreen viewer's image, at its size, once a frame, an event or a setting has changed it since the last
 * call. TP_EMPTY if none has in timeout_ms, and TP_CLOSED as for tp_viewer_poll. rgba and bytes are as for
 * tp_painter_render. Nothing is painted, and feeds are asked for no more frames, while no call waits.
 * Any thread, one at a time, and not during a capture or a resize; events may be sent meanwhile. Blocks for timeout_ms,
 * then while it draws. It keeps to tp_viewer_desc.max_fps. */
TP_API tp_status tp_viewer_next_image(tp_viewer *viewer, uint32_t timeout_ms, uint8_t *rgba, size_t bytes);

/* Draws what the window would show at that size. rgba and bytes are as for tp_painter_render.
 * Any thread, one at a time; blocks until the frames shown so far have arrived, for up to ten seconds. */
TP_API tp_status tp_viewer_capture(tp_viewer *viewer, uint32_t width, uint32_t height, uint8_t *rgba, size_t bytes);

/* Copies every pane, in sight or not: its newest frame, or the one on show if the viewer is paused, and each curve
 * from its start. Zoom and look are left out. Any thread; blocks until the frames shown so far have arrived, for up to
 * ten seconds, and then while it copies. A frame that is later than that is its pane's problem. */
TP_API tp_status tp_viewer_snapshot(tp_viewer *viewer, tp_snapshot **snapshot);

/* Shows panes, such as a snapshot's, whose tensors are on the CPU. The list ends with NULL, and names may repeat. They
 * replace all that were restored with the same `set`, which is any number. A failure changes nothing, and its text
 * starts with the pane's name. Not for a viewer that watches. The thread that shows; blocks while it copies. */
TP_API tp_status tp_viewer_restore(tp_viewer *viewer, uint32_t set, const tp_pane_copy *const *panes);

/* Starts recording the window, at the size that it has now, through the ffmpeg on the PATH. The path's extension
 * picks the format. Every frame shown from then on is in the video, hidden window or not: a video frame ends whenever
 * a pane is shown again. A NULL path ends the recording, and reports what ffmpeg made of it. Only a
 * recording that ends well replaces the file; until then it is NAME.partial-NUMBER.EXTENSION, beside it.
 * The rate is from 0.1 to 1000, such as 29.97. The thread that shows; blocks while ffmpeg starts or ends. */
TP_API tp_status tp_viewer_record(tp_viewer *viewer, const char *path, double frames_per_second);

typedef struct tp_viewer_info {
    uint32_t struct_size TP_SIZE_OF(tp_viewer_info);
    tp_route route;           /* of the last tensor shown; AUTO before the first */
    const char *route_reason; /* a sentence that lives as long as the viewer */
    uint64_t frames_shown;    /* frames handed to the viewer */
    uint64_t frames_drawn;    /* different frames that reached the window */
    uint32_t width, height;   /* the window, in pixels */
    const char *codec;        /* of the recording, as static text such as "H.264 (libx264)"; NULL if there is none */
    uint32_t panes;           /* counting each curve */
    uint32_t ended_panes;     /* those whose job has ended */
    uint32_t overflowed;      /* 1 if it has had more feeds than TP_MAX_PANES, and so has left some out */
    uint32_t reserved;
} tp_viewer_info;

/* Fills in as much of info as info->struct_size has room for. Any thread; does not block. */
TP_API tp_status tp_viewer_get_info(tp_viewer *viewer, tp_viewer_info *info);

#endif
