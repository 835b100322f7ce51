/* Reading an .npz, as numpy.savez and numpy.savez_compressed write it: a ZIP file of NPY files. */
#pragma once

#include "stored.h"

#include <zip.h>

bool npz_recognises(const uint8_t *bytes, size_t count);

/* Lists the arrays in the file's order, under the keys of numpy.load. The caller discards *zip even after a failure. */
bool npz_open(const char *path, uint64_t file_bytes, zip_t **zip, stored_list *list, npy_error *error);

/* Reads a member's header, and its data too if with_data is set. The caller frees the data even after a failure. */
bool npz_read(zip_t *zip, const stored_array *array, bool with_data, tp_tensor *tensor, npy_error *error);
