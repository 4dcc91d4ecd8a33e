// Arithmetic that rounds the same way on every device.
//
// Each product that feeds a sum goes through multiply_add, so nothing is left that a compiler
// could choose to fuse or not.
#pragma OPENCL FP_CONTRACT OFF

#ifndef CONTRACTION_FUSES
#define CONTRACTION_FUSES 0  // 1: a * b + c is known to fuse here (PoCL's fma() is far slower)
#endif
#ifndef FORBIDS_UNROLLING
#define FORBIDS_UNROLLING 0  // 1: a loop marked ROLLED is kept so (rusticl 22 aborts on that hint)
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
#else
#define multiply_add(sum, a, b) { sum = fma(a, b, sum); }
#endif

// min() and max() pay for their rules about NaN, which never occurs here.
#define lesser(a, b) ((a) < (b) ? (a) : (b))
#define greater(a, b) ((a) > (b) ? (a) : (b))

#define SIXTEEN_NUMBERS (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define READ(buffer, at) (*(global const floats *)((buffer) + (at)))
#define WRITE(buffer, at) (*(global floats *)((buffer) + (at)))

#if LANES == 16
typedef float16 floats;
typedef uint16 uints;
#define LANE_NUMBERS SIXTEEN_NUMBERS
#define gather(from, at) (float16)( \
    (from)[at.s0], (from)[at.s1], (from)[at.s2], (from)[at.s3], \
    (from)[at.s4], (from)[at.s5], (from)[at.s6], (from)[at.s7], \
    (from)[at.s8], (from)[at.s9], (from)[at.sa], (from)[at.sb], \
    (from)[at.sc], (from)[at.sd], (from)[at.se], (from)[at.sf])
#else
typedef float floats;
typedef uint uints;
#define LANE_NUMBERS 0u
#define gather(from, at) (from)[at]
#endif
