// The smooth loss of `cooperative`.
//
// With d the squared distance from a row to a class's nearest centroid, the class has odds d^-4.
// With p the share of the row's own class in all odds, the loss is 1 - p^(1/4): steep like log
// loss near the boundary, but bounded, so that a hopeless row stops pulling.
//
// Drivers round division, roots and powers differently, so all are built from multiply_add.
#include "common/arithmetic.cl"

#define LEAST_DISTANCE 1e-5f  // added to every squared distance
#define LEAST_RATIO 1e-3f     // of two distances; keeps their odds far from underflow

// 1 / sqrt(x) to 5 digits, by two of Newton's steps from a guess made of x's bits.
#define DEFINE_INVERSE_ROOT(name, Float, as_bits, as_number) \
    INLINE Float name(Float x) { \
        Float root = as_number(0x5F375A86 - (as_bits(x) >> 1)); \
        UNROLLED for (int step = 0; step < 2; step++) { \
            Float factor = 1.5f; \
            multiply_add(factor, -0.5f * x * root, root); \
            root *= factor; \
        } \
        return root; \
    }

DEFINE_INVERSE_ROOT(inverse_root, float, as_int, as_float)
DEFINE_INVERSE_ROOT(inverse_root16, float16, as_int16, as_float16)

#if LANES == 16
#define inverse_roots inverse_root16
#else
#define inverse_roots inverse_root
#endif

// The odds of a distance, given its inverse root, beside odds of 1 for the distance `unit`.
#define DEFINE_ODDS(name, Float) \
    INLINE Float name(Float unit, Float root) { \
        const Float ratio = unit * root * root, kept = greater(ratio, (Float)LEAST_RATIO); \
        return (kept * kept) * (kept * kept); \
    }

DEFINE_ODDS(odds1, float)
DEFINE_ODDS(odds16, float16)
DEFINE_ODDS(lane_odds, floats)

INLINE float sum16(float16 x) {
    // Not by .lo and .hi, which Oclgrind takes for uninitialised.
    return (((x.s0 + x.s8) + (x.s4 + x.sc)) + ((x.s2 + x.sa) + (x.s6 + x.se))) +
           (((x.s1 + x.s9) + (x.s5 + x.sd)) + ((x.s3 + x.sb) + (x.s7 + x.sf)));
}

// The sum of (a - origin) * (b - origin) over rows of `width` numbers, a multiple of 16.
INLINE float dot_from(global const float *origin, global const float *a, global const float *b,
                      uint width) {
    float16 sum = 0.0f;
    for (uint at = 0; at < width / 16; at++) {
        const float16 from = ((global const float16 *)origin)[at];
        multiply_add(sum, ((global const float16 *)a)[at] - from,
                     ((global const float16 *)b)[at] - from);
    }
    return sum16(sum);
}
