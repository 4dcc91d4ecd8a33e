// Whether multiply_add rounds once, at each width that the other kernels use.
// The host passes a, b and c for which a * b + c is 0 when rounded twice.
#include "common/arithmetic.cl"

kernel void probe(global float *operands) {
    float16 wide = vload16(2, operands);
    multiply_add(wide, vload16(0, operands), vload16(1, operands));
    float4 narrow = vload4(8, operands);
    multiply_add(narrow, vload4(1, operands), vload4(5, operands));
    float one = operands[32];
    multiply_add(one, operands[1], operands[17]);
    vstore16(wide, 0, operands);
    vstore4(narrow, 4, operands);
    operands[20] = one;
}
