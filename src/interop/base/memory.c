/* Allocation, and option structs that grow. */
#include "interop/base/base.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Far larger than any option struct, to catch an uninitialised struct_size. */
enum { MAX_DESC_BYTES = 1024 };

void *tp_alloc(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        tp_set_error("out of host memory: %zu bytes were needed", bytes);
    return memory;
}

char **tp_strings_copy(const char *const *strings)
{
    size_t count = 0, bytes = 0;
    while (strings && strings[count])
        bytes += strlen(strings[count++]) + 1;
    char **copy = tp_alloc((count + 1) * sizeof *copy + bytes);
    char *text = copy ? (char *)(copy + count + 1) : NULL;
    for (size_t i = 0; copy && i < count; i++)
        text = stpcpy(copy[i] = text, strings[i]) + 1;
    return copy;
}

static tp_status read_struct_size(const void *theirs, const char *name, uint32_t *size)
{
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > MAX_DESC_BYTES || *size % sizeof *size)
        return tp_fail(TP_ERROR_INVALID, "%s.struct_size is %u; set it to sizeof(%s)", name, *size, name);
    return TP_OK;
}

tp_status tp_desc_read(void *ours, size_t our_size, const void *theirs, const char *name)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return TP_OK;
    uint32_t size;
    TP_TRY(read_struct_size(theirs, name, &size));
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return tp_fail(TP_ERROR_UNSUPPORTED, "%s sets a field that tensorpane " TP_VERSION " lacks; upgrade it",
                           name);
    memcpy(ours, theirs, TP_MIN(size, our_size));
    return TP_OK;
}

tp_status tp_desc_write(void *theirs, const void *ours, size_t our_size, const char *name)
{
    uint32_t size;
    TP_TRY(read_struct_size(theirs, name, &size));
    memset(theirs, 0, size);
    memcpy(theirs, ours, TP_MIN(size, our_size));
    memcpy(theirs, &size, sizeof size);
    return TP_OK;
}

tp_status tp_read_size_variable(const char *name, uint64_t *size)
{
    static const char units[] = "KMGT";
    const char *text = getenv(name);
    if (!text || !*text)
        return TP_OK;
    char *end;
    double bytes = strtod(text, &end);
    bool has_number = end != text;
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += *end == 'B' || *end == 'b';
    if (!has_number || *end || !(bytes >= 0 && bytes < 0x1p63))
        return tp_fail(TP_ERROR_INVALID, "%s is \"%.40s\"; it must be a size, such as 512M or 2G", name, text);
    *size = (uint64_t)bytes;
    return TP_OK;
}

uint64_t tp_hash(const void *bytes, size_t count)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}
