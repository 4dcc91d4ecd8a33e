// Double precision for each lane, under the rules of arithmetic.cl. Eight doubles are as wide as
// 16 floats, so no built-in function gets more than four.
#include "common/arithmetic.cl"

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#if SPLITS_WIDE_FMA && !CONTRACTION_FUSES
FUSED(double) { return fma(a, b, c); }
FUSED(double4) { return fma(a, b, c); }
FUSED(double8) { return (double8)(fused(a.lo, b.lo, c.lo), fused(a.hi, b.hi, c.hi)); }
FUSED(double16) { return (double16)(fused(a.lo, b.lo, c.lo), fused(a.hi, b.hi, c.hi)); }
#endif

#if LANES == 16
typedef double16 doubles;
typedef long16 longs;
#define to_doubles(x) convert(x, double16)
#define to_longs(x) convert(x, long16)
#define as_doubles as_double16
#define as_longs as_long16
#else
typedef double doubles;
typedef long longs;
#define to_doubles(x) ((double)(x))
#define to_longs(x) ((long)(x))
#define as_doubles as_double
#define as_longs as_long
#endif

INLINE double16 widened(float16 x) {
#if LANES == 16
    return convert(x, double16);
#else  // LLVM 15 crashes on the line above when it compiles for NVIDIA, and Oclgrind on halves
    return (double16)(x.s0, x.s1, x.s2, x.s3, x.s4, x.s5, x.s6, x.s7,
                      x.s8, x.s9, x.sa, x.sb, x.sc, x.sd, x.se, x.sf);
#endif
}

// Of a positive, normal number. Unlike log(), it gives the same bits on every driver.
INLINE doubles logarithm(doubles x) {
    // x = m 2^e, with m between the square roots of 1/2 and 2.
    const longs exponent = (as_longs(x) - as_long(M_SQRT1_2)) >> 52;
    const doubles m = as_doubles(as_longs(x) - (exponent << 52));
    // log m = 2 (s + s^3 / 3 + s^5 / 5 + ...)
    const doubles s = (m - 1.0) / (m + 1.0), square = s * s;
    doubles series = 2.0 / 19;
    UNROLLED for (int power = 17; power > 0; power -= 2) {
        doubles sum = 2.0 / power;
        multiply_add(sum, series, square);
        series = sum;
    }
    doubles result = s * series;
    multiply_add(result, to_doubles(exponent), (doubles)M_LN2);
    return result;
}
