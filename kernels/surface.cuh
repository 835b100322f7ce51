/* Raw access to the job's image. x counts bytes. */
#ifndef TP_SURFACE_CUH
#define TP_SURFACE_CUH

#include "launch.h"
#include "texel.h"

#define TP_UNROLL _Pragma("unroll")

/* Which tile a block works on, and which block across that tile it is. See tp_job.blocks_across. */
struct Block {
    uint32_t tile, x;
    __device__ __forceinline__ explicit Block(const tp_job &job) : tile(blockIdx.z), x(blockIdx.x)
    {
        if (job.plan.tiles > gridDim.z) {
            tile += x / job.blocks_across * gridDim.z;
            x %= job.blocks_across;
        }
    }
};

template <typename T> TP_INLINE void surface_store(const tp_job &job, T value, int x, int y, int layer)
{
    if (job.texels)
        __stwb(reinterpret_cast<T *>(job.texels + y * job.row_pitch + x), value);
    else if (job.layered)
        surf2DLayeredwrite(value, job.surface, x, y, layer, cudaBoundaryModeZero);
    else
        surf2Dwrite(value, job.surface, x, y, cudaBoundaryModeZero);
}

template <typename T> TP_INLINE T surface_load(const tp_job &job, int x, int y, int layer)
{
    if (job.texels)
        return __ldg(reinterpret_cast<const T *>(job.texels + y * job.row_pitch + x));
    return job.layered ? surf2DLayeredread<T>(job.surface, x, y, layer, cudaBoundaryModeZero)
                       : surf2Dread<T>(job.surface, x, y, cudaBoundaryModeZero);
}

/* One access of BYTES, as a type and as 32-bit words. */
template <int BYTES> struct Vector;

template <typename T> struct Scalar {
    using Type = T;
    TP_INLINE T pack(const uint32_t *words)
    {
        return static_cast<T>(words[0]);
    }
    TP_INLINE void unpack(T value, uint32_t *words)
    {
        words[0] = value;
    }
};
template <> struct Vector<1> : Scalar<unsigned char> {
};
template <> struct Vector<2> : Scalar<unsigned short> {
};
template <> struct Vector<4> : Scalar<unsigned int> {
};

template <> struct Vector<8> {
    using Type = uint2;
    TP_INLINE uint2 pack(const uint32_t *words)
    {
        return make_uint2(words[0], words[1]);
    }
    TP_INLINE void unpack(uint2 value, uint32_t *words)
    {
        words[0] = value.x, words[1] = value.y;
    }
};

template <> struct Vector<16> {
    using Type = uint4;
    TP_INLINE uint4 pack(const uint32_t *words)
    {
        return make_uint4(words[0], words[1], words[2], words[3]);
    }
    TP_INLINE void unpack(uint4 value, uint32_t *words)
    {
        words[0] = value.x, words[1] = value.y, words[2] = value.z, words[3] = value.w;
    }
};

template <int BYTES> TP_INLINE void surface_store_words(const tp_job &job, const uint32_t *words, int x, int y, int layer)
{
    surface_store(job, Vector<BYTES>::pack(words), x, y, layer);
}

template <int BYTES> TP_INLINE void surface_load_words(const tp_job &job, uint32_t *words, int x, int y, int layer)
{
    Vector<BYTES>::unpack(surface_load<typename Vector<BYTES>::Type>(job, x, y, layer), words);
}

#endif
