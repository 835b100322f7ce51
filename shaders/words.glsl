// 64-bit integers and floats as uvec2(high word, low word), so that the device needs no 64-bit feature.

const uint SIGN = 0x80000000u;
const uint F32_INFINITY = 0x7f800000u;
const uint F64_INFINITY = 0x7ff00000u;

bool less(uvec2 a, uvec2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }
uvec2 plus(uvec2 a, uvec2 b) { return a + b + uvec2(a.y + b.y < a.y, 0u); }
uvec2 minus(uvec2 a, uvec2 b) { return a - b - uvec2(a.y < b.y, 0u); }
float to_float(uvec2 a) { return float(a.x) * 4294967296.0 + float(a.y); }
float difference(uvec2 a, uvec2 b) { return less(a, b) ? -to_float(minus(b, a)) : to_float(minus(a, b)); }

uvec2 square(uint a)
{
    uvec2 product;
    umulExtended(a, a, product.x, product.y);
    return product;
}

// These have 128 bits, with the highest word first.
uvec4 long_plus(uvec4 a, uvec4 b)
{
    uvec2 low = plus(a.zw, b.zw);
    return uvec4(plus(plus(a.xy, b.xy), uvec2(0u, less(low, a.zw))), low);
}

// a is below 2^63.
uvec4 long_square(uvec2 a)
{
    uvec2 middle;
    umulExtended(2u * a.x, a.y, middle.x, middle.y);
    return long_plus(uvec4(square(a.x), square(a.y)), uvec4(0u, middle, 0u));
}

// For two that differ by less than 2^127.
float long_difference(uvec4 a, uvec4 b)
{
    uvec4 not_result = long_plus(~a, b);
    bool positive = not_result.x >= SIGN;
    uvec4 magnitude = positive ? ~not_result : not_result;
    float nearly = to_float(magnitude.xy) * 18446744073709551616.0 + to_float(magnitude.zw);
    return positive ? nearly : -nearly - 1.0;
}

// To the left by up to 63 bits, or to the right by any number if count is negative.
uvec2 shift(uvec2 a, int count)
{
    uint n = uint(min(abs(count), 63)), rest = n & 31u;
    uvec2 left = uvec2(a.x << rest | a.y >> 1 >> 31u - rest, a.y << rest);
    uvec2 right = uvec2(a.x >> rest, a.y >> rest | a.x << 1 << 31u - rest);
    if (count >= 0)
        return n < 32u ? left : uvec2(left.y, 0u);
    return n < 32u ? right : uvec2(0u, right.x);
}

// A double is sign * f64_mantissa * 2^(f64_exponent - 52).
uvec2 f64_mantissa(uvec2 bits) { return uvec2(bits.x & 0xfffffu | min(bits.x & F64_INFINITY, 0x100000u), bits.y); }
int f64_exponent(uvec2 bits) { return max(int(bits.x >> 20 & 0x7ffu), 1) - 1023; }
uvec2 with_sign_of(uvec2 bits, uvec2 size) { return bits.x >= SIGN ? minus(uvec2(0u), size) : size; }

// A subnormal becomes 0.
uvec2 f64_from_f32(uint bits)
{
    uint size = bits & ~SIGN, bias = size >= F32_INFINITY ? F64_INFINITY - (F32_INFINITY >> 3) : 1023u - 127u << 20;
    return size < 0x800000u ? uvec2(0u) : uvec2(bits & SIGN | (size >> 3) + bias, size << 29);
}

// The bits of the nearest float, or of 0 for one that would be subnormal.
uint f32_from_f64(uvec2 bits)
{
    int exponent = f64_exponent(bits);
    bool nan = exponent == 1024 && (bits.x & 0xfffffu | bits.y) != 0u;
    uint size = (uint(exponent + 127) << 23 | (bits.x & 0xfffffu) << 3 | bits.y >> 29) + (bits.y >> 28 & 1u);
    return bits.x & SIGN | (nan ? F32_INFINITY | 0x400000u : exponent > 127 ? F32_INFINITY : exponent < -126 ? 0u : size);
}

// The nearest integer, with ties to even. A double that no int64 can hold gives its own bits.
uvec2 f64_round(uvec2 bits)
{
    int count = f64_exponent(bits) - 52;
    uvec2 size = f64_mantissa(bits);
    if (count < 0) {
        uvec2 almost_half = minus(shift(uvec2(0u, 1u), min(-count, 60) - 1), uvec2(0u, 1u));
        size = plus(plus(size, almost_half), shift(size, count) & uvec2(0u, 1u));
    }
    return f64_exponent(bits) >= 63 ? bits : with_sign_of(bits, shift(size, count));
}

// sqrt(a^2 + b^2), to the last bit or the one before. The larger is scaled to 61 bits of fixed point. A float's root has
// the first 21 of those right, and each Newton step on the exact squares adds as many.
uvec2 f64_hypot(uvec2 a, uvec2 b)
{
    a.x &= ~SIGN;
    b.x &= ~SIGN;
    uvec2 larger = less(a, b) ? b : a, smaller = less(a, b) ? a : b, x = f64_mantissa(larger);
    if (larger.x >= F64_INFINITY || smaller == uvec2(0u))
        return larger;
    int exponent = f64_exponent(larger), up = 60 - (x.x != 0u ? 32 + findMSB(x.x) : findMSB(x.y));
    x = shift(x, up);
    uvec2 y = shift(f64_mantissa(smaller), up + f64_exponent(smaller) - exponent);
    uvec4 sum = long_plus(long_square(x), long_square(y));
    uvec2 root = uvec2(length(vec2(x.x, y.x)), 0u);
    for (int i = 0; i < 2; i++) {
        float change = long_difference(sum, long_square(root)) / (2.0 * to_float(root));
        float high = floor(abs(change) / 4294967296.0);
        uvec2 by = uvec2(high, abs(change) - high * 4294967296.0);
        root = change < 0.0 ? minus(root, by) : plus(root, by);
    }
    int down = max(findMSB(root.x) - 20, up);
    uvec2 rounded = shift(plus(root, shift(uvec2(0u, 1u), down - 1)), -down);
    uvec2 bits = rounded + uvec2(exponent + 1022 + down - up << 20, 0u);
    return bits.x >= F64_INFINITY ? uvec2(F64_INFINITY, 0u) : bits;
}

// (value - origin) / 2^exponent, where the origin's own exponent is no greater. A value that may be near the origin is
// subtracted in fixed point, which is exact. Infinities come out very large.
float f64_measured(uvec2 value, uvec2 origin, int exponent)
{
    const float FIXED_UNIT = exp2(-60.0);
    const uvec2 BIAS = uvec2(SIGN, 0u);
    uvec2 from = with_sign_of(origin, shift(f64_mantissa(origin), f64_exponent(origin) - exponent + 8)) ^ BIAS;
    int above = (value.x & F64_INFINITY) == F64_INFINITY ? 80 : f64_exponent(value) - exponent;
    if (above <= 1 && from != BIAS)
        return difference(with_sign_of(value, shift(f64_mantissa(value), above + 8)) ^ BIAS, from) * FIXED_UNIT;
    float scale = uintBitsToFloat(uint(clamp(above, -70, 80) - 52 + 127) << 23 | value.x & SIGN);
    return to_float(f64_mantissa(value)) * scale - difference(from, BIAS) * FIXED_UNIT;
}
