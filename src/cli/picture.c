#include "picture.h"
#include "contents.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *cli_picture_flag(uint32_t index)
{
    static char flags[TP_MAX_PICTURE_OPTIONS][32];
    const tp_option *option = tp_picture_option(index);
    for (size_t i = 0; option->name[i] && i < sizeof *flags - 1; i++)
        flags[index][i] = (char)(option->name[i] == '_' ? '-' : option->name[i]);
    return option->help ? flags[index] : NULL;
}

void cli_picture_print_help(void)
{
    const tp_option *option;
    for (uint32_t i = 0; (option = tp_picture_option(i)); i++) {
        if (!option->help)
            continue;
        int used = printf("  --%s %s", cli_picture_flag(i), option->argument);
        printf("%*s%s", CLI_HELP_INDENT - used, " ", option->help);
        for (size_t k = 0; option->choices && option->choices[k]; k++)
            printf("%s%*s%s",
                   k == 0   ? ":\n"
                   : k % 10 ? ","
                            : ",\n",
                   k % 10 ? 1 : CLI_HELP_INDENT, "", option->choices[k]);
        putchar('\n');
    }
}

size_t cli_parse_numbers(const char *text, double *numbers, size_t room)
{
    for (size_t count = 1; count <= room; count++) {
        char *end;
        numbers[count - 1] = strtod(text, &end);
        if (end == text || *end != ',')
            return end == text || *end ? 0 : count;
        text = end + 1;
    }
    return 0;
}

/* "1:cat,dog". The names last as long as the process. */
static int add_ticks(tp_picture *picture, const char *text)
{
    static char **lists[TP_MAX_AXES];
    unsigned axis = (unsigned char)*text - '0';
    if (axis >= TP_MAX_AXES || text[1] != ':')
        return cli_usage_error("--ticks is \"%s\"; expected an axis from 0 to %d and its names, as in 0:before,after",
                               text, TP_MAX_AXES - 1);
    size_t length = strlen(text += 2), room = length + 2;
    free((void *)lists[axis]);
    char **names = lists[axis] = (char **)calloc(1, room * sizeof *names + length + 1);
    if (!names)
        return cli_fail("out of memory");
    for (char *rest = memcpy((void *)(names + room), text, length); rest;)
        *names++ = strsep(&rest, ",");
    picture->ticks[axis] = (const char *const *)lists[axis];
    return EXIT_DONE;
}

int cli_picture_set(cli_picture *self, uint32_t index, const char *text)
{
    const tp_option *option = tp_picture_option(index), *next = tp_picture_option(index + 1);
    if (option->choices && next && strcmp(next->name, option->name) == 0 && strpbrk(text, "./"))
        option = tp_picture_option(++index); /* a file in place of a choice */
    const char *flag = cli_picture_flag(index);
    const void *value = text;
    const bool on = true;
    double numbers[TP_MAX_AXES];
    size_t count = cli_parse_numbers(text, numbers, COUNT(numbers));
    switch (option->type) {
    case TP_OPTION_SWITCH: value = &on; break;
    case TP_OPTION_TICKS: return add_ticks(&self->options, text);
    case TP_OPTION_INTEGERS:
        for (size_t i = 0; i < count; i++) {
            self->integers[index][i] = llround(numbers[i]);
            count = (double)self->integers[index][i] == numbers[i] ? count : 0;
        }
        /* fall through */
    case TP_OPTION_NUMBERS:
        value = option->type == TP_OPTION_NUMBERS ? (void *)numbers : self->integers[index];
        if (!count && strchr(option->argument, ','))
            return cli_usage_error("--%s is \"%s\"; expected %s: %s", flag, text, option->argument, option->help);
        if (!count)
            return cli_usage_error("--%s is \"%s\"; expected a number", flag, text);
        break;
    case TP_OPTION_TENSOR: self->paths[index] = text; /* fall through */
    case TP_OPTION_PATH:
        if (!*text)
            return cli_usage_error("--%s is \"\"; expected a path", flag);
        break;
    default: break;
    }
    if (self->paths[index] || tp_picture_set(&self->options, option->name, option->type, value, count) == TP_OK)
        return EXIT_DONE;
    return cli_usage_error("--%s%s", flag, tp_last_error() + strlen(option->name));
}

int cli_picture_load(cli_picture *self)
{
    cli_picture loaded = {0};
    for (uint32_t i = 0; i < TP_MAX_PICTURE_OPTIONS; i++) {
        npy_error error;
        tp_tensor tensor;
        if (!self->paths[i])
            continue;
        if (!contents_load_one(self->paths[i], &tensor, &error)) {
            cli_picture_finish(&loaded);
            return cli_fail_about(self->paths[i], "%s", error.text);
        }
        loaded.tensors[i] = tensor;
        tp_picture_set(&self->options, tp_picture_option(i)->name, TP_OPTION_TENSOR, &self->tensors[i], 0);
    }
    cli_picture_finish(self);
    memcpy(self->tensors, loaded.tensors, sizeof self->tensors);
    return EXIT_DONE;
}

void cli_picture_finish(cli_picture *self)
{
    for (int i = 0; i < TP_MAX_PICTURE_OPTIONS; i++)
        free(self->tensors[i].data);
}
