#include "picture/glsl/compiler.h"

#include <shaderc/shaderc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The build sets PRELUDE to the path of what cmake/prelude.cmake makes. */
__asm__(".pushsection .rodata\n"
        "prelude: .incbin \"" PRELUDE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char prelude[] __attribute__((visibility("hidden")));

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
static const char NO_RESOURCES[] = "it may declare no uniform, buffer, image or shared variable";

/* From the SPIR-V specification. */
enum {
    HEADER_WORDS = 5,
    OP_CAPABILITY = 17,
    OP_VARIABLE = 59,
    CAPABILITY_SHADER = 1,
    CAPABILITY_WRITE_WITHOUT_FORMAT = 56,
    STORAGE_INPUT = 1,
    STORAGE_PRIVATE = 6,
    STORAGE_FUNCTION = 7,
};

enum { OWN_RESOURCES = 6 }; /* paint.comp's five bindings, and its push constants */

/* Code that the painter's layout or the device has no place for would be undefined in the driver. Returns why, or NULL.
 */
static const char *find_misfit(const uint32_t *words, size_t count)
{
    int resources = 0;
    for (const uint32_t *at = words + HEADER_WORDS; at < words + count; at += *at >> 16) {
        uint32_t opcode = *at & 0xffff;
        if (opcode == OP_CAPABILITY && at[1] != CAPABILITY_SHADER && at[1] != CAPABILITY_WRITE_WITHOUT_FORMAT)
            return "it needs an optional feature of the device, as double does";
        resources +=
            opcode == OP_VARIABLE && at[3] != STORAGE_INPUT && at[3] != STORAGE_PRIVATE && at[3] != STORAGE_FUNCTION;
    }
    return resources == OWN_RESOURCES ? NULL : NO_RESOURCES;
}

/* Turns lines such as "shader:3: error: 'x' : undeclared identifier" into one that starts "line 3: ". */
static void summarise(const char *messages, char *error, size_t size)
{
    static const char PREFIX[] = "shader:", SEVERITY[] = "error: ";
    size_t used = 0;
    snprintf(error, size, "%.*s", (int)strcspn(messages, "\n"), messages);
    for (const char *line = messages, *end; *line && used < size; line = *end ? end + 1 : end) {
        end = strchrnul(line, '\n');
        const char *words = memmem(line, end - line, SEVERITY, sizeof SEVERITY - 1);
        if (!words || strncmp(line, PREFIX, sizeof PREFIX - 1) != 0 ||
            memmem(line, end - line, "compilation terminated", 22))
            continue;
        words += sizeof SEVERITY - 1;
        char where[24] = "";
        long number = strtol(line + sizeof PREFIX - 1, NULL, 10);
        if (number)
            snprintf(where, sizeof where, "line %ld: ", number);
        used += snprintf(error + used, size - used, "%s%s%.*s", used ? "; " : "", where, (int)(end - words), words);
    }
    for (char *c = error; *c; c++)
        *c = (char)(*c >= ' ' && *c <= '~' ? *c : '?');
}

static uint32_t *take_code(shaderc_compilation_result_t result, size_t *bytes, char *error, size_t size)
{
    const char *messages = shaderc_result_get_error_message(result);
    if (shaderc_result_get_compilation_status(result) != shaderc_compilation_status_success) {
        if (strstr(messages, "No function definition") && strstr(messages, " shade("))
            snprintf(error, size, "it must define vec4 shade(ivec2 at)");
        else if (strstr(messages, "must occur first in shader"))
            snprintf(error, size, "it must leave out the #version line");
        else if (strstr(messages, "non-opaque uniforms outside a block"))
            snprintf(error, size, "%s", NO_RESOURCES);
        else
            summarise(messages, error, size);
        return NULL;
    }
    uint32_t *words = malloc(*bytes = shaderc_result_get_length(result));
    if (!words)
        return NULL;
    memcpy(words, shaderc_result_get_bytes(result), *bytes);
    const char *misfit = find_misfit(words, *bytes / sizeof *words);
    if (!misfit)
        return words;
    snprintf(error, size, "%s", misfit);
    free(words);
    return NULL;
}

static shaderc_include_result *refuse_include(void *user, const char *name, int type, const char *from, size_t depth)
{
    static const char why[] = "a view shader cannot include files";
    static shaderc_include_result refusal = {"", 0, why, sizeof why - 1};
    return &refusal;
}

static void release_include(void *user, shaderc_include_result *result)
{
}

__attribute__((visibility("default"))) tp_compile_function tp_compile_view_shader;

uint32_t *tp_compile_view_shader(const char *text, size_t *bytes, char *error, size_t error_size)
{
    char *source;
    snprintf(error, error_size, "there is no memory to compile it");
    text += strncmp(text, BYTE_ORDER_MARK, sizeof BYTE_ORDER_MARK - 1) == 0 ? sizeof BYTE_ORDER_MARK - 1 : 0;
    int length = asprintf(&source, "%s%s\n", prelude, text);
    if (length < 0)
        return NULL;
    shaderc_compiler_t compiler = shaderc_compiler_initialize();
    shaderc_compile_options_t options = shaderc_compile_options_initialize();
    shaderc_compilation_result_t result = NULL;
    if (compiler && options) {
        shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
        shaderc_compile_options_set_include_callbacks(options, refuse_include, release_include, NULL);
        result = shaderc_compile_into_spv(compiler, source, length, shaderc_compute_shader, "shader", "main", options);
    }
    uint32_t *words = result ? take_code(result, bytes, error, error_size) : NULL;
    shaderc_result_release(result);
    shaderc_compile_options_release(options);
    shaderc_compiler_release(compiler);
    free(source);
    return words;
}
