/* Picture options on the command line, from the library's table. */
#pragma once

#include "cli.h"

/* Each array has a place for each option of the table. */
typedef struct cli_picture {
    tp_picture options;
    int64_t integers[TP_MAX_PICTURE_OPTIONS][TP_MAX_AXES];
    const char *paths[TP_MAX_PICTURE_OPTIONS]; /* of tensors, as FILE or FILE:KEY; or NULL */
    tp_tensor tensors[TP_MAX_PICTURE_OPTIONS];
} cli_picture;

/* An option's name as the command line spells it, such as "per-tile". NULL if only programs set it. */
const char *cli_picture_flag(uint32_t index);

enum { CLI_HELP_INDENT = 22 };

void cli_picture_print_help(void);

/* Reads numbers with commas between them. Returns their count, or 0 if the text is anything else or has too many. */
size_t cli_parse_numbers(const char *text, double *numbers, size_t room);

/* Gives an option its text, which must outlive the picture. A tensor's file is not read yet. Returns an exit status. */
int cli_picture_set(cli_picture *picture, uint32_t index, const char *text);

/* Reads the tensors' files, or reads them again. After a failure the last tensors stay. Returns an exit status. */
int cli_picture_load(cli_picture *picture);
void cli_picture_finish(cli_picture *picture);
