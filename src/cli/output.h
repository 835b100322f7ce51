/* What -o names: its format, painting for it, and writing it whole or not at all. */
#pragma once

#include "cli.h"

/* What a path's extension asks for. One that no format is known by gets a PNG. */
typedef enum cli_format { FORMAT_PNG, FORMAT_NPY, FORMAT_NPZ, FORMAT_VIDEO, FORMAT_OTHER } cli_format;
cli_format cli_format_of(const char *path);

/* Refuses another format's extension, and "-" on a terminal. Returns an exit status. */
int cli_check_png_path(const char *path);

/* A file that is there already is replaced whole, or not at all. "-" is standard output. Returns an exit status. */
typedef bool cli_encoder(void *contents, FILE *file);
int cli_write(const char *path, cli_encoder *encoder, const void *contents);
int cli_write_png(const char *path, uint8_t *rgba, uint32_t width, uint32_t height);

/* Paints a tensor offscreen. */
tp_status cli_paint(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, uint8_t *rgba, size_t bytes);

enum { PLOT_WIDTH = 1280, PLOT_HEIGHT = 720 };

/* Draws a curve or a line at that size. It creates *plotter if that is NULL, and the caller destroys it. */
tp_status cli_plot(tp_viewer **plotter, const tp_pane_copy *pane, uint8_t *rgba);

/* Paints a tensor offscreen, and writes the PNG. `name` is what errors call the tensor. */
int cli_save(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, const char *name, const char *path);
