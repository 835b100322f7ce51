/* What the tuned kernels share. A thread moves a unit: 16 bytes of image in each of a few rows. It loads all of it
 * before it stores any, so that enough bytes are in flight, and holds each value in a register of its own.
 *
 * Only sizes are template arguments. Types, strides and the access pattern are branches that every thread takes
 * alike, each around a whole unrolled loop. */
#ifndef TP_UNIT_CUH
#define TP_UNIT_CUH

#include "surface.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

/* Splits 32-bit words into COUNT values of SIZE bytes, which lie STEP registers apart. */
template <int SIZE, int COUNT, int STEP = 1> TP_INLINE void split_words(const uint32_t *words, uint32_t *values)
{
    TP_UNROLL
    for (int i = 0; i < COUNT; i++) {
        uint32_t word = words[i * SIZE / 4];
        values[i * STEP] = SIZE == 4 ? word
                                     : __byte_perm(word, 0,
                                                   SIZE == 1 ? 0x4440 + i % 4
                                                   : i % 2   ? 0x4432
                                                             : 0x4410);
    }
}

/* Takes the low SIZE bytes of each value, whatever is above them. */
template <int SIZE, int COUNT, int STEP = 1> TP_INLINE void join_words(const uint32_t *values, uint32_t *words)
{
    auto value = [&](int i) { return i < COUNT ? values[i * STEP] : 0; };
    TP_UNROLL
    for (int i = 0; i < COUNT; i += 4 / SIZE) {
        if (SIZE == 1)
            words[i / 4] = __byte_perm(__byte_perm(value(i), value(i + 1), 0x40),
                                       __byte_perm(value(i + 2), value(i + 3), 0x40), 0x5410);
        else
            words[i * SIZE / 4] = SIZE == 2 ? __byte_perm(value(i), value(i + 1), 0x5410) : value(i);
    }
}

/* COUNT neighbouring elements of the tensor, in the widest accesses that they divide into. */
template <int SIZE, int COUNT, int STEP = 1> struct Run {
    static constexpr int BYTES = TP_VECTOR_BYTES(SIZE * COUNT), EACH = BYTES / SIZE;
    using Access = Vector<BYTES>;

    TP_INLINE void load(const char *address, uint32_t *values)
    {
        TP_UNROLL
        for (int i = 0; i < COUNT / EACH; i++) {
            uint32_t words[4];
            Access::unpack(__ldg(reinterpret_cast<const typename Access::Type *>(address) + i), words);
            if (EACH == 1)
                values[i * STEP] = words[0];
            else
                split_words<SIZE, EACH, STEP>(words, values + i * EACH * STEP);
        }
    }

    TP_INLINE typename Access::Type piece(const uint32_t *values, int i)
    {
        uint32_t words[4] = {values[i * STEP]};
        if (EACH > 1)
            join_words<SIZE, EACH, STEP>(values + i * EACH * STEP, words);
        return Access::pack(words);
    }

    TP_INLINE void store(char *address, const uint32_t *values)
    {
        TP_UNROLL
        for (int i = 0; i < COUNT / EACH; i++)
            __stwb(reinterpret_cast<typename Access::Type *>(address) + i, piece(values, i));
    }

    /* Like store, when the first `lanes` lanes of a warp have consecutive runs. Several stores from each lane would
     * each write parts of many sectors, so the lanes first exchange pieces through shared memory. */
    TP_INLINE void store_coalesced(char *address, const uint32_t *values, int lanes, void *warp_memory)
    {
        constexpr int PIECES = COUNT / EACH;
        if (PIECES == 1 || BYTES < 16 || lanes == 0)
            return store(address, values);
        auto *shared = static_cast<typename Access::Type *>(warp_memory);
        int lane = threadIdx.x % 32;
        unsigned mask = ~0u >> (32 - lanes);
        TP_UNROLL
        for (int i = 0; i < PIECES; i++)
            shared[lane * PIECES + i] = piece(values, i);
        __syncwarp(mask);
        TP_UNROLL
        for (int i = 0; i < PIECES; i++)
            __stwb(reinterpret_cast<typename Access::Type *>(address) + i * lanes - lane * (PIECES - 1),
                   shared[i * lanes + lane]);
        __syncwarp(mask);
    }
};

template <int COMPONENT, int CHANNELS> struct Unit {
    static constexpr int TEXEL = COMPONENT * CHANNELS, PIXELS = TP_UNIT_BYTES / TEXEL;
    static constexpr int ROWS = TP_UNIT_ROWS(COMPONENT), VALUES = PIXELS * CHANNELS;

    /* Adding 2^23 rounds a float to an integer, and leaves that in the low bits. It is four times as fast as the
     * conversion instructions. */
    static constexpr float ROUNDER = 8388608.0f;

    uint32_t values[ROWS][VALUES]; /* pixel by pixel, in RGBA order */
    Block block;
    int first_x, first_y, step_x, step_y, width, height;
    bool whole; /* each row of the unit is one 16-byte access */

    __device__ __forceinline__ explicit Unit(const tp_job &job)
        : block(job), width(job.plan.width), height(job.plan.height)
    {
        int lane_x = job.lanes_along_y ? threadIdx.y : threadIdx.x,
            lane_y = job.lanes_along_y ? threadIdx.x : threadIdx.y;
        int lanes_x = job.lanes_along_y ? blockDim.y : blockDim.x,
            lanes_y = job.lanes_along_y ? blockDim.x : blockDim.y;
        first_x = block.x * lanes_x * PIXELS + lane_x * (job.wide ? PIXELS : 1);
        first_y = blockIdx.y * lanes_y * ROWS + lane_y;
        step_x = job.wide ? 1 : lanes_x;
        step_y = lanes_y;
        whole = job.wide && first_x + PIXELS <= width;
    }

    __device__ __forceinline__ bool exists(const tp_plan &plan) const
    {
        return has_x(0) && has_y(0) && block.tile < plan.tiles;
    }

    /* Coordinates are clamped to the tile, so loads need no bounds test. Stores must test has_x and has_y. */
    __device__ __forceinline__ int x(int pixel) const
    {
        return min(first_x + pixel * step_x, width - 1);
    }
    __device__ __forceinline__ int y(int row) const
    {
        return min(first_y + row * step_y, height - 1);
    }
    __device__ __forceinline__ bool has_x(int pixel) const
    {
        return first_x + pixel * step_x < width;
    }
    __device__ __forceinline__ bool has_y(int row) const
    {
        return first_y + row * step_y < height;
    }
    __device__ __forceinline__ char *address(const tp_plan &plan, const tp_tile &tile, int row, int pixel = 0) const
    {
        return tile.data + y(row) * plan.stride_y + x(pixel) * plan.stride_x;
    }

    template <typename Body> TP_INLINE void each_row(Body body)
    {
        TP_UNROLL
        for (int row = 0; row < ROWS; row++)
            body(row);
    }

    /* Replaces each value with map(value, channel); alpha only if asked to. */
    template <typename Map> __device__ __forceinline__ void map(bool alpha, Map map)
    {
        TP_UNROLL
        for (int c = 0; c < CHANNELS; c++) {
            if (c == 3 && !alpha)
                break;
            TP_UNROLL
            for (int i = 0; i < ROWS * PIXELS; i++)
                values[i / PIXELS][i % PIXELS * CHANNELS + c] = map(values[i / PIXELS][i % PIXELS * CHANNELS + c], c);
        }
    }

    __device__ __forceinline__ void swap_red_and_blue(const tp_plan &plan)
    {
        if constexpr (COMPONENT == 1 && CHANNELS == 4) {
            if (!plan.bgra)
                return;
            TP_UNROLL
            for (int i = 0; i < ROWS * PIXELS; i++) {
                uint32_t *pixel = &values[i / PIXELS][i % PIXELS * 4], red = pixel[0];
                pixel[0] = pixel[2], pixel[2] = red;
            }
        }
    }

    /* From a type of FROM bytes to one of TO bytes, through a float. Each is u8, u16, f16, bf16 or f32. */
    template <int FROM, int TO> __device__ __forceinline__ void convert(const tp_job &job, tp_dtype from, tp_dtype to)
    {
        if (FROM == TO && job.plan.verbatim)
            return;
        bool alpha = job.plan.channels == 4;
        auto scaled = [&](float value, int c) { return __float_as_uint(fmaf(value, job.scale[c], job.bias[c])); };
        if (FROM == 4)
            map(alpha, [&](uint32_t bits, int c) { return scaled(__uint_as_float(bits), c); });
        else if (FROM == 2 && from == TP_F16)
            map(alpha, [&](uint32_t bits, int c) { return scaled(__half2float(__ushort_as_half(bits)), c); });
        else if (FROM == 2 && from == TP_BF16)
            map(alpha, [&](uint32_t bits, int c) { return scaled(__uint_as_float(bits << 16), c); });
        else /* two terms, so that a code comes out as code / 255 to the last bit */
            map(alpha, [&](uint32_t bits, int c) {
                float code = __uint_as_float(bits | __float_as_uint(ROUNDER)) - ROUNDER;
                return __float_as_uint(fmaf(code, job.scale[c], fmaf(code, job.scale_residual[c], job.bias[c])));
            });

        if (TO == 2 && to == TP_F16)
            map(alpha, [](uint32_t bits, int) { return __half_as_ushort(__float2half_rn(__uint_as_float(bits))); });
        else if (TO == 2 && to == TP_BF16)
            map(alpha,
                [](uint32_t bits, int) { return __bfloat16_as_ushort(__float2bfloat16_rn(__uint_as_float(bits))); });
        else if (TO != 4) /* fmaxf turns NaN into 0 */
            map(alpha, [](uint32_t bits, int) {
                return __float_as_uint(fminf(fmaxf(__uint_as_float(bits), 0), TO == 1 ? 255 : 65535) + ROUNDER);
            });
    }
};

#endif
