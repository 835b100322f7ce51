/* Compiling view shaders, once for each text. */
#include "picture/paint/painter.h"

#include "picture/glsl/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tp_compile_function *compile;
static char load_error[TP_MESSAGE_SIZE];

/* The module lies beside this library. It is never unloaded. */
static void load_compiler(void)
{
    Dl_info library;
    char path[PATH_MAX];
    const char *own = dladdr(load_error, &library) ? library.dli_fname : "", *slash = strrchr(own, '/');
    snprintf(path, sizeof path, "%.*slibtensorpane-glsl-" TP_VERSION ".so", slash ? (int)(slash + 1 - own) : 0, own);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module || !(*(void **)&compile = dlsym(module, TP_COMPILE_SYMBOL)))
        snprintf(load_error, sizeof load_error,
                 "the compiler cannot be loaded; was shaderc there for the build? %.300s", dlerror());
}

void tp_view_shader_destroy(tp_view_shader *shader, tp_gpu *gpu)
{
    if (!shader)
        return;
    tp_pipelines_finish(&shader->pipelines, gpu);
    free(shader->code);
    free(shader);
}

tp_view_shader *tp_painter_find_shader(tp_painter *painter, uint64_t hash)
{
    for (int i = 0; i < TP_MAX_VIEW_SHADERS && painter->shaders[i]; i++)
        if (painter->shaders[i]->hash == hash) {
            painter->shaders[i]->last_use = ++painter->shader_uses;
            return painter->shaders[i];
        }
    return NULL;
}

/* In a free place, or in that of the one which has gone unused the longest. */
static void keep(tp_painter *painter, tp_view_shader *shader)
{
    tp_view_shader **place = painter->shaders;
    for (tp_view_shader **other = place; other < painter->shaders + TP_MAX_VIEW_SHADERS && *place; other++)
        place = !*other || (*other)->last_use < (*place)->last_use ? other : place;
    tp_view_shader_destroy(*place, painter->context->gpu);
    *place = shader;
    shader->last_use = ++painter->shader_uses;
}

tp_status tp_painter_compile(tp_painter *painter, tp_shader_text *text, tp_view_shader **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if ((*out = tp_painter_find_shader(painter, tp_shader_text_hash(text))))
        return TP_OK;
    char *source = tp_shader_text_copy(text), cause[TP_MESSAGE_SIZE - 32];
    tp_view_shader *shader = *out = source ? tp_alloc(sizeof *shader) : NULL;
    if (!shader) {
        free(source);
        return TP_ERROR_MEMORY;
    }
    pthread_once(&once, load_compiler);
    shader->hash = tp_hash(source, strlen(source));
    shader->code = compile ? compile(source, &shader->bytes, cause, sizeof cause) : NULL;
    if (!shader->code)
        snprintf(shader->error, sizeof shader->error, "the shader does not compile: %.480s",
                 compile ? cause : load_error);
    free(source);
    keep(painter, shader);
    return TP_OK;
}

tp_status tp_paint_input_shade(tp_paint_input *input, tp_painter *painter, tp_shader_text *text)
{
    if (!text)
        return TP_OK;
    TP_TRY(tp_painter_compile(painter, text, &input->shader));
    return input->shader->code ? TP_OK : tp_fail(TP_ERROR_INVALID, "%s", input->shader->error);
}
