/* Checking the length of a fatbin, cubin or PTX module. CUDA checks the contents. */
#include "interop/launch/launch.h"

#include <elf.h>
#include <string.h>

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
} fatbin_header;

static const uint32_t FATBIN_MAGIC = 0xba55ed50;

/* offset + length, or the greatest number if that overflows. */
static uint64_t end_of(uint64_t offset, uint64_t length)
{
    return offset + length < offset ? UINT64_MAX : offset + length;
}

static tp_status check_length(const char *kind, uint64_t needed, size_t bytes)
{
    if (needed > bytes)
        return tp_fail(TP_ERROR_INVALID,
                       "the %s is truncated: it needs %" PRIu64 " bytes, and tp_module_desc.bytes is %zu", kind, needed,
                       bytes);
    return TP_OK;
}

static tp_status check_fatbin(const void *code, size_t bytes, size_t *used)
{
    fatbin_header header;
    TP_TRY(check_length("fatbin", sizeof header, bytes));
    memcpy(&header, code, sizeof header);
    *used = end_of(header.header_bytes, header.body_bytes);
    return check_length("fatbin", *used, bytes);
}

/* A cubin ends with its tables of sections and segments. */
static tp_status check_cubin(const void *code, size_t bytes)
{
    Elf64_Ehdr header;
    TP_TRY(check_length("cubin", sizeof header, bytes));
    memcpy(&header, code, sizeof header);
    if (header.e_machine != EM_CUDA)
        return tp_fail(TP_ERROR_INVALID, "the module is an ELF file for a CPU; compile it with nvcc -fatbin or -cubin");
    uint64_t sections = end_of(header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize);
    uint64_t segments = end_of(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize);
    return check_length("cubin", TP_MAX(sections, segments), bytes);
}

tp_status tp_container_check(const void *code, size_t bytes, size_t *used, bool *is_text)
{
    *used = bytes;
    *is_text = false;
    if (!bytes || !code)
        return tp_fail(TP_ERROR_INVALID, "the module is empty: tp_module_desc.%s",
                       code ? "bytes is 0" : "code is NULL");
    if (bytes > (size_t)1 << 30)
        return tp_fail(TP_ERROR_LIMIT, "the module has %zu bytes, and the limit is 1 GiB", bytes);
    if (memcmp(code, &FATBIN_MAGIC, TP_MIN(bytes, sizeof FATBIN_MAGIC)) == 0)
        return check_fatbin(code, bytes, used);
    if (memcmp(code, ELFMAG, TP_MIN(bytes, SELFMAG)) == 0)
        return check_cubin(code, bytes);

    *used = strnlen(code, bytes);
    *is_text = true;
    if (!memmem(code, *used, ".version", strlen(".version")))
        return tp_fail(TP_ERROR_INVALID,
                       "the module is no fatbin, cubin or PTX; CUDA source must be compiled first, by nvcc or NVRTC");
    return TP_OK;
}
