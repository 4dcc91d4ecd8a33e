// Drivers round division, roots, exp and log differently, so these are built from multiply_add.
// Each is good to about five digits.
#include "common/arithmetic.cl"

// Newton's steps from a guess made of x's bits.
INLINE floats reciprocal(floats x) {
    floats y = as_floats(0x7EF311C7 - as_ints(x));
    UNROLLED for (int step = 0; step < 2; step++) {
        floats factor = 2.0f;
        multiply_add(factor, -x, y);
        y *= factor;
    }
    return y;
}

INLINE floats inverse_root(floats x) {
    floats y = as_floats(0x5F375A86 - (as_ints(x) >> 1));
    UNROLLED for (int step = 0; step < 2; step++) {
        floats factor = 1.5f;
        multiply_add(factor, -0.5f * x * y, y);
        y *= factor;
    }
    return y;
}

INLINE floats horner(floats sum, floats x, float next) {
    floats result = next;
    multiply_add(result, sum, x);
    return result;
}

// For x from -30 to 30: a power of two, times the Taylor series of what remains.
INLINE floats exponential(floats x) {
    const ints power = to_ints(horner(x, 1.44269504f, 64.5f)) - 64;
    multiply_add(x, to_floats(power), (floats)-0.69314718f);
    floats sum = horner(0.008333333f, x, 0.041666667f);
    sum = horner(horner(horner(horner(sum, x, 0.16666667f), x, 0.5f), x, 1.0f), x, 1.0f);
    return as_floats(as_ints(sum) + power * (1 << 23));
}

// With x = 2^power * m and m near 1, by the series of 2 artanh((m - 1) / (m + 1)).
INLINE floats logarithm(floats x) {
    const ints power = (as_ints(x) - 0x3F3504F3) >> 23;
    const floats m = as_floats(as_ints(x) - power * (1 << 23));
    const floats t = (m - 1.0f) * reciprocal(m + 1.0f);
    floats result = t * horner(horner(0.4f, t * t, 0.6666667f), t * t, 2.0f);
    multiply_add(result, to_floats(power), (floats)0.69314718f);
    return result;
}

// Sums over a shard's rows are made of 8 partial sums, which are added in this order.
// Not by .lo and .hi, which Oclgrind takes for uninitialised.
INLINE float4 halved(float8 x) {
    return (float4)(x.s0, x.s1, x.s2, x.s3) + (float4)(x.s4, x.s5, x.s6, x.s7);
}

INLINE float4 four_sums(float8 first, float8 second, float8 third, float8 fourth) {
    const float4 a = halved(first), b = halved(second), c = halved(third), d = halved(fourth);
    const float4 ab = (float4)(a.x, b.x, a.y, b.y) + (float4)(a.z, b.z, a.w, b.w);
    const float4 cd = (float4)(c.x, d.x, c.y, d.y) + (float4)(c.z, d.z, c.w, d.w);
    return (float4)(ab.x, ab.y, cd.x, cd.y) + (float4)(ab.z, ab.w, cd.z, cd.w);
}

INLINE float sum8(float8 x) { return four_sums(x, x, x, x).x; }

// Shuffles that are one instruction on most processors.
#define FOUR(x, i, j, k, l) x.s##i, x.s##j, x.s##k, x.s##l
#define EVERY_OTHER(a, b, i, j, k, l, m, n, o, p) \
    (float16)(a.s##i, a.s##j, b.s##i, b.s##j, a.s##k, a.s##l, b.s##k, b.s##l, \
              a.s##m, a.s##n, b.s##m, b.s##n, a.s##o, a.s##p, b.s##o, b.s##p)

// Swaps the lanes and the lines of a square tile: within each 4 × 4, and then those as wholes.
INLINE void transpose(floats *tile) {
#if LANES == 16
    floats next[16];
    UNROLLED for (int round = 0; round < 2; round++) {
        UNROLLED for (int i = 0; i < 16; i += 2) {
            const floats x = tile[i], y = tile[i + 1];
            next[i / 4 * 4 + i / 2 % 2] = EVERY_OTHER(x, y, 0, 2, 4, 6, 8, a, c, e);
            next[i / 4 * 4 + i / 2 % 2 + 2] = EVERY_OTHER(x, y, 1, 3, 5, 7, 9, b, d, f);
        }
        UNROLLED for (int i = 0; i < 16; i++) tile[i] = next[i];
    }
#define QUARTERS(i, j, k, l) (float16)(FOUR(next[n], i, j, k, l), FOUR(next[n + 4], i, j, k, l), \
                                       FOUR(next[n + 8], i, j, k, l), FOUR(next[n + 12], i, j, k, l))
    UNROLLED for (int n = 0; n < 4; n++) {
        tile[n] = QUARTERS(0, 1, 2, 3), tile[n + 4] = QUARTERS(4, 5, 6, 7);
        tile[n + 8] = QUARTERS(8, 9, a, b), tile[n + 12] = QUARTERS(c, d, e, f);
    }
#endif
}
