/* The toolbar, the panel of a job's controls and an open menu, as a scene's plain data. */
#pragma once

#include "picture/tiling/screen.h"

#include <tensorpane/viewer.h>

/* What a widget acts on is its subject: one of these, or TP_TOOLS plus the key of a control. */
enum {
    TP_NO_SUBJECT,
    TP_TOOL_COLORMAP,
    TP_TOOL_RANGE,
    TP_TOOL_CHANNEL,
    TP_TOOL_LAYERS,
    TP_TOOL_PAUSE,
    TP_TOOL_HISTORY,
    TP_TOOL_SAVE,
    TP_TOOL_FOLD, /* the panel's title */
    TP_TOOLS,
};

typedef enum tp_widget_type {
    TP_WIDGET_HEADING,
    TP_WIDGET_SLIDER,
    TP_WIDGET_CHECKBOX,
    TP_WIDGET_MENU,
    TP_WIDGET_BUTTON,
    TP_WIDGET_ITEM, /* of a menu */
} tp_widget_type;

typedef struct tp_widget {
    tp_widget_type type;
    uint64_t subject;
    char label[TP_MAX_NAME + 1], value[64];
    double fraction; /* of a slider, from 0 to 1 */
    bool is_on, is_disabled;
    /* From the layout. `field` is the part of the box that has the value; either may have no height. */
    tp_box box, field;
} tp_widget;

enum { TP_MAX_ROWS = 96, TP_FIELD_CHARACTERS = 9 };

/* Widgets in a row or a column. A column scrolls. */
typedef struct tp_widget_list {
    uint32_t total, first; /* how many there are, and the index of rows[0] */
    uint32_t count;        /* of `rows`: those from `first` on, and after the layout those that have room */
    uint32_t gathered;     /* the count before the layout */
    uint32_t chosen;       /* the index of the item that a menu has now */
    tp_box box, scroll_bar;
    int pitch; /* of a column's rows, in pixels */
    tp_widget rows[TP_MAX_ROWS];
} tp_widget_list;

/* What the user is doing with one viewer's widgets. Zero is nothing. */
typedef struct tp_widget_state {
    bool is_folded;
    uint32_t first_row, first_item; /* of the panel, and of the menu */
    uint64_t menu, held, typing;    /* subjects */
    char typed[32];
} tp_widget_state;

/* Takes the next index of a list that is being gathered, and returns its widget; or NULL if that is out of sight. */
static inline tp_widget *tp_widget_list_add(tp_widget_list *list, tp_widget_type type, uint64_t subject)
{
    if (list->total++ < list->first || list->gathered == TP_MAX_ROWS)
        return NULL;
    list->rows[list->gathered] = (tp_widget){type, subject};
    return &list->rows[list->gathered++];
}

/* The part of a slider that its bar fills. */
static inline tp_box tp_widget_track(const tp_widget *slider)
{
    return (tp_box){slider->box.x, slider->box.y, TP_MAX(slider->box.width - slider->field.width, 1),
                    slider->box.height};
}
