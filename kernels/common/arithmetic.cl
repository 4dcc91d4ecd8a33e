// Arithmetic that every driver can compile, and that rounds the same way on all of them.
//
// Rounding: multiply_add rounds once, and the pragma below forbids all other fusing of a * b + c.
// In case a driver ignores it, a family must either send every inexact product that feeds a sum
// through multiply_add, or run probe.cl in its check.
//
// Compiling: never pass 16 lanes to a built-in function (vload16, convert_float16, fabs, clamp,
// any, ...). On AMD's Zen 4, PoCL 3.0 compiles our code for AVX2 but links built-ins made for
// AVX-512, and then aborts or hangs. Operators, pointer casts, as_type and the macros of this file
// are safe. tests/drivers/test_processors.py reproduces the fault on any x86-64 processor.
#pragma OPENCL FP_CONTRACT OFF

#ifndef CONTRACTION_FUSES
#define CONTRACTION_FUSES 0  // 1: a * b + c is known to fuse here (PoCL's fma() is far slower)
#endif
#ifndef FORBIDS_UNROLLING
#define FORBIDS_UNROLLING 0  // 1: a loop marked ROLLED is kept so (rusticl 22 aborts on that hint)
#endif
#ifndef SPLITS_WIDE_FMA
#define SPLITS_WIDE_FMA 0  // 1: fma() gets 16 lanes in two halves, for the reason above
#endif
#ifndef LANES
#define LANES 1  // numbers that one work-item handles side by side: 1 or 16
#endif
#ifndef GROUP
#define GROUP 1  // work-items in a group: a power of two
#endif

#define INLINE static inline __attribute__((always_inline))
#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define UNROLLED _Pragma("unroll")
#if FORBIDS_UNROLLING
#define ROLLED _Pragma("nounroll")
#else
#define ROLLED
#endif

// sum += a * b, rounded once. A macro, because it serves scalars and vectors of any width.
#if CONTRACTION_FUSES
#define multiply_add(sum, a, b) { _Pragma("OPENCL FP_CONTRACT ON") sum = (a) * (b) + sum; }
#elif SPLITS_WIDE_FMA
#define FUSED(T) INLINE __attribute__((overloadable)) T fused(T a, T b, T c)
FUSED(float) { return fma(a, b, c); }
FUSED(float4) { return fma(a, b, c); }
FUSED(float8) { return fma(a, b, c); }
FUSED(float16) { return (float16)(fused(a.lo, b.lo, c.lo), fused(a.hi, b.hi, c.hi)); }
#define multiply_add(sum, a, b) { sum = fused(a, b, sum); }
#else
#define multiply_add(sum, a, b) { sum = fma(a, b, sum); }
#endif

// min() and max() pay for their rules about NaN, which never occurs here.
#define lesser(a, b) ((a) < (b) ? (a) : (b))
#define greater(a, b) ((a) > (b) ? (a) : (b))
#define magnitude(a) greater(a, -(a))
#define clamped(a, low, high) lesser(greater(a, low), high)

// convert(x, float16) is convert_float16(x). Where the compiler can, it does that with no call.
#ifdef __has_builtin
#if __has_builtin(__builtin_convertvector)
#define convert(vector, Type) __builtin_convertvector(vector, Type)
#endif
#endif
#ifndef convert
#define convert(vector, Type) convert_##Type(vector)
#endif

// A private or local array that a pointer cast reads or writes as a vector must be declared so.
#define ALIGNED __attribute__((aligned(64)))

#define SIXTEEN_NUMBERS (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define READ(buffer, at) (*(global const floats *)((buffer) + (at)))
#define WRITE(buffer, at) (*(global floats *)((buffer) + (at)))

// One number for each lane. to_floats and to_ints convert values (toward zero); as_floats, as_ints
// and as_uints keep the bits. A comparison gives -1 in a vector's lanes, but 1 if LANES is 1.
#if LANES == 16
typedef float16 floats;
typedef int16 ints;
typedef uint16 uints;
#define to_floats(x) convert(x, float16)
#define to_ints(x) convert(x, int16)
#define as_floats as_float16
#define as_ints as_int16
#define as_uints as_uint16
#define LANE_NUMBERS SIXTEEN_NUMBERS
#define gather_as(Type, from, at) (Type)( \
    (from)[at.s0], (from)[at.s1], (from)[at.s2], (from)[at.s3], \
    (from)[at.s4], (from)[at.s5], (from)[at.s6], (from)[at.s7], \
    (from)[at.s8], (from)[at.s9], (from)[at.sa], (from)[at.sb], \
    (from)[at.sc], (from)[at.sd], (from)[at.se], (from)[at.sf])
#else
typedef float floats;
typedef int ints;
typedef uint uints;
#define to_floats(x) ((float)(x))
#define to_ints(x) ((int)(x))
#define as_floats as_float
#define as_ints as_int
#define as_uints as_uint
#define LANE_NUMBERS 0u
#define gather_as(Type, from, at) (from)[at]
#endif
#define gather(from, at) gather_as(floats, from, at)
