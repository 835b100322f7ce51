/* Loading the files that picture options name. */
#include "cli.h"
#include "npy.h"

#include <stdlib.h>

int cli_picture_load(cli_picture *self, const cli_options *options)
{
    tp_picture *p = &self->options;
    const tp_tensor **fields[LAYER_FILES] = {&p->overlay, &p->boxes, &p->lines, &p->points, &p->labels, &p->colors};
    *self = (cli_picture){options->picture};
    for (int i = 0; i < LAYER_FILES; i++) {
        const char *path = options->layer_paths[i];
        npy_error error;
        tp_tensor layer;
        if (!path)
            continue;
        if (!npy_load(path, &layer, &error))
            return cli_fail("%s: %s", path, error.text);
        self->layers[i] = layer;
        *fields[i] = &self->layers[i];
    }
    return EXIT_DONE;
}

void cli_picture_finish(cli_picture *self)
{
    for (int i = 0; i < LAYER_FILES; i++)
        free(self->layers[i].data);
}
