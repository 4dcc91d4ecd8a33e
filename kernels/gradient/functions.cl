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

// Sums over a batch's rows are made of 16 partial sums, which are added in this order.
// Not by .lo and .hi, which Oclgrind takes for uninitialised.
INLINE float sum16(float16 x) {
    const float8 a = (float8)(x.s0, x.s1, x.s2, x.s3, x.s4, x.s5, x.s6, x.s7) +
                     (float8)(x.s8, x.s9, x.sa, x.sb, x.sc, x.sd, x.se, x.sf);
    const float4 b = (float4)(a.s0, a.s1, a.s2, a.s3) + (float4)(a.s4, a.s5, a.s6, a.s7);
    return (b.s0 + b.s2) + (b.s1 + b.s3);
}

#define EVERY_OTHER(a, b, i, j, k, l, m, n, o, p) \
    (float16)(a.i, a.j, a.k, a.l, a.m, a.n, a.o, a.p, b.i, b.j, b.k, b.l, b.m, b.n, b.o, b.p)

// Swaps the lanes and the lines of a square tile.
INLINE void transpose(floats *tile) {
#if LANES == 16
    UNROLLED for (int round = 0; round < 4; round++) {
        floats next[16];
        UNROLLED for (int i = 0; i < 8; i++) {
            const floats a = tile[2 * i], b = tile[2 * i + 1];
            next[i] = EVERY_OTHER(a, b, s0, s2, s4, s6, s8, sa, sc, se);
            next[i + 8] = EVERY_OTHER(a, b, s1, s3, s5, s7, s9, sb, sd, sf);
        }
        UNROLLED for (int i = 0; i < 16; i++) tile[i] = next[i];
    }
#endif
}
