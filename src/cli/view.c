/* tensorpane view */
#include "cli.h"
#include "npy.h"

#include <stdlib.h>

enum { WAKE_MS = 200 };

int cli_view(const cli_options *options)
{
    const char *path = options->operands[0];
    tp_tensor tensor;
    npy_error error;
    if (!npy_load(path, &tensor, &error))
        return cli_fail("%s: %s", path, error.text);
    tp_viewer *viewer;
    tp_status status = tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), options->route, .title = path}, &viewer);
    if (status == TP_OK)
        status = tp_viewer_show(viewer, &tensor, &options->picture, NULL);
    free(tensor.data);
    cli_catch_signals();
    while (status == TP_OK && !cli_interrupted())
        status = tp_viewer_wait(viewer, WAKE_MS);
    if (status < TP_OK)
        cli_fail("%s: %s%s", path, tp_last_error(), status == TP_ERROR_NO_DISPLAY ? "; `tensorpane render` needs none" : "");
    tp_viewer_destroy(viewer);
    return status < TP_OK ? EXIT_FAILED : EXIT_DONE;
}
