/* The kernel that runs a gather. A thread moves one unit. */
#include "surface.cuh"

TP_INLINE uint4 load_unit(const tp_gather_source *source, uint32_t offset)
{
    uint32_t size = source->element_bytes, first = offset / size, count = TP_GATHER_UNIT / size;
    const char *address = tp_gather_locate(source, first);
    if (source->axes == 1 && source->strides[0] == size && first + count <= source->count &&
        (uintptr_t)address % TP_GATHER_UNIT == 0)
        return *(const uint4 *)address;
    unsigned __int128 bits = 0;
    if (size == TP_GATHER_UNIT)
        bits = (unsigned __int128)tp_bits_load(address + 8, 8) << 64 | tp_bits_load(address, 8);
    else
        for (uint32_t i = 0; i < count && first + i < source->count; i++)
            bits |= (unsigned __int128)tp_bits_load(tp_gather_locate(source, first + i), size) << 8 * size * i;
    uint4 unit;
    memcpy(&unit, &bits, sizeof unit);
    return unit;
}

TP_INLINE void gather_tensors(const tp_gather_job &job)
{
    const tp_gather *gather = &job.gather;
    uint32_t offset = (blockIdx.x * TP_BLOCK_THREADS + threadIdx.x) * TP_GATHER_UNIT;
    tp_target target;
    if (offset >= gather->bytes || !find_target(job, target))
        return;
    /* An absent source has the next one's offset, so the last that starts here or before is the one. */
    const tp_gather_source *source = &gather->sources[TP_GATHER_SOURCES - 1];
    while (source->offset > offset)
        source--;
    uint4 unit = load_unit(source, offset - source->offset);
    uint32_t x = offset % gather->row_bytes, y = gather->top + offset / gather->row_bytes;
    if (target.texels)
        *(uint4 *)(target.texels + y * target.row_pitch + x) = unit;
    else
        surf2Dwrite(unit, target.surface, x, y, cudaBoundaryModeZero);
}
