// The gradient of each loss by the scores. They are numbered as in opencl/gradient/problem.py.
#include "gradient/functions.cl"
#include "gradient/layout.cl"

#define LOG_LOSS 0
#define SQUARED_LOSS 1
#define QUANTILE_LOSS 2
#define TWEEDIE_LOSS 3

// One column of the targets of LANES rows.
INLINE floats read_targets(const Pass *p, uint row, uint column) {
    const uints at = *(global const uints *)(p->sources + row) * F.target_columns + column;
    return gather(GIVEN(targets), at);
}

// Replaces the scores of LANES rows by the loss's gradient. A number is score 1 less score 0.
INLINE void differentiate(const Pass *p, uint row) {
    global float *scores = WORK(scores, row);
    const floats target = read_targets(p, row, 0);
    if (F.loss != LOG_LOSS) {
        const floats value = READ(scores, BLOCK) - READ(scores, 0);
        const float parameter = F.loss_parameter;
        floats slope = value - target;
        if (F.loss == QUANTILE_LOSS) {  // twice the pinball loss, smooth only very near 0
            const floats least = -2.0f * parameter;
            slope = clamped(slope * 0x1p10f, least, 2.0f + least);
        } else if (F.loss == TWEEDIE_LOSS) {  // (mean - target) * mean^(1 - power)
            const floats held = clamped(value, (floats)-20.0f, (floats)12.0f);
            slope = (exponential(held) - target) * exponential(held * (1.0f - parameter));
        }
        WRITE(scores, 0) = -slope, WRITE(scores, BLOCK) = slope;
        return;
    }
    const uint classes = F.classes;
    floats top = READ(scores, 0), total = 0.0f;
    for (uint label = 1; label < classes; label++) top = greater(top, READ(scores, label * BLOCK));
    for (uint label = 0; label < classes; label++) {
        const floats gap = READ(scores, label * BLOCK) - top;
        total += WRITE(scores, label * BLOCK) = exponential(greater(gap, (floats)-30.0f));
    }
    const floats share = reciprocal(total);
    for (uint label = 0; label < classes; label++) {
        floats slope = target == (float)label ? (floats)-1.0f : (floats)0.0f;
        if (F.target_columns > 1) slope = -read_targets(p, row, label);
        multiply_add(slope, READ(scores, label * BLOCK), share);
        WRITE(scores, label * BLOCK) = magnitude(slope) < 2e-5f ? (floats)0.0f : slope;
    }
}
