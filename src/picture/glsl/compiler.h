/* What the module that compiles view shaders exports. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Compiles paint.comp with a user's text. Returns SPIR-V for free(), or NULL with a sentence in `error`. Any thread. */
typedef uint32_t *tp_compile_function(const char *text, size_t *bytes, char *error, size_t error_size);

#define TP_COMPILE_SYMBOL "tp_compile_view_shader"
