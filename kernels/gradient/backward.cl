// From the gradient of the scores to those of the points, the prototypes and the table.
//
// With pull = the gradient of the mass × q^9, a prototype's gradient is the sum over rows of
// pull × (point - prototype), and a point's is the sum over prototypes of the opposite.
#include "gradient/forward.cl"

// Replaces q by the pull, for LANES rows and a class's prototypes in a view.
INLINE void pull(const Pass *p, uint row, uint view, uint label) {
    global float *pulls = WORK(pulls, row) + view * F.per_view * BLOCK;
    const floats slope = 2.0f * READ(WORK(view_gains, row), view * BLOCK) *  // 2 from the square
                         READ(WORK(scores, row), label * BLOCK) *
                         reciprocal(READ(WORK(masses, row), (view * F.classes + label) * BLOCK));
    const floats farthest = reciprocal((floats)FARTHEST);
    const size_t end = INDICES(class_starts)[label + 1];
    AHEAD for (size_t k = INDICES(class_starts)[label]; k < end; k++) {
        const floats q = READ(pulls, k * BLOCK), q4 = (q * q) * (q * q);
        WRITE(pulls, k * BLOCK) = q > farthest ? (q4 * q) * (q4 * slope) : (floats)0.0f;
    }
}

// The table's gradient is a histogram in whole numbers, so the order of the rows does not matter.
// Adding 1.5 × 2^23 rounds a product, and leaves it in the last bits.
INLINE ints rounded(const Pass *p, floats number, float factor) {
    floats sum = 0x1.8p23f;
    multiply_add(sum, number, (floats)factor);
    const float most = F.most_units;
    return as_ints(clamped(sum, (floats)(0x1.8p23f - most), (floats)(0x1.8p23f + most))) - 0x4B400000;
}

INLINE ints in_units(const Pass *p, floats gradient) {
    return rounded(p, gradient, F.input_boost * F.per_unit);
}

// Four coordinates of the points of LANES rows in a view.
INLINE void pull_points(const Pass *p, uint row, uint view, uint first) {
    const size_t rank = F.rank, count = F.per_view, at = (view * rank + first) * BLOCK;
    global const float *centres = AT(prototypes) + view * count * rank + first;
    global const float *pulls = WORK(pulls, row) + view * count * BLOCK;
    floats sums[4], total = 0.0f;
    EACH(i, 4) sums[i] = 0.0f;
    AHEAD for (size_t k = 0; k < count; k++) {
        const floats pull = READ(pulls, k * BLOCK);
        const float4 centre = *(global const float4 *)(centres + k * rank);
        const float coordinates[4] = {centre.x, centre.y, centre.z, centre.w};
        total += pull;
        EACH(i, 4) multiply_add(sums[i], pull, (floats)coordinates[i]);
    }
    EACH(i, 4) {
        multiply_add(sums[i], -total, READ(WORK(points, row) + at, i * BLOCK));
        INTS(KEPT(point_gradient, row) + at, i * BLOCK) = in_units(p, sums[i]);
    }
}

// A column after those of the views, for LANES rows.
INLINE void pull_term(const Pass *p, uint row, uint label) {
    const bool is_used = F.is_additive && label < F.classes;
    INTS(KEPT(point_gradient, row), (F.views * F.rank + label) * BLOCK) =
        is_used ? in_units(p, READ(WORK(scores, row), label * BLOCK)) : (ints)0;
}

#define EIGHT(array, at) (*(global const float8 *)((array) + (at)))
#define EACH_EIGHT(at) \
    ROLLED for (size_t block = 0; block < blocks; block++) \
        UNROLLED for (size_t part = 0, at = block * stride; part < 2; part++, at += 8)

// Four coordinates of `count` prototypes, 1 or 2, summed over the shard that begins at `row`.
INLINE void pull_prototypes(const Pass *p, uint row, uint view, uint k, uint first, const uint count) {
    const size_t rank = F.rank, number = view * F.per_view + k, stride = F.work_lines * BLOCK;
    const size_t blocks = min(F.batch - p->first_row - row, (uint)SHARD) / BLOCK;
    global const float *pulls = WORK(pulls, row) + number * BLOCK;
    global const float *point = WORK(points, row) + (view * rank + first) * BLOCK;
    float8 sums[2][4], totals[2];
    EACH(j, 2) totals[j] = sums[j][0] = sums[j][1] = sums[j][2] = sums[j][3] = 0.0f;
    EACH_EIGHT(at) EACH(j, 2) if (j < count) {
        const float8 pull = EIGHT(pulls, at + j * BLOCK);
        totals[j] += pull;
        EACH(i, 4) multiply_add(sums[j][i], pull, EIGHT(point, at + i * BLOCK));
    }
    const uint size = rounded_up(F.views * F.per_view * F.rank, BLOCK);
    global float *own = AT(prototype_gradients) + (p->first_row + row) / SHARD * size;
    EACH(j, 2) if (j < count) {
        const size_t at = (number + j) * rank + first;
        float4 sum = four_sums(sums[j][0], sums[j][1], sums[j][2], sums[j][3]);
        multiply_add(sum, (float4)-sum8(totals[j]), *(global const float4 *)(AT(prototypes) + at));
        *(global float4 *)(own + at) = sum;
    }
}

INLINE void pull_bias(const Pass *p, uint row, uint label) {
    const size_t blocks = min(F.batch - p->first_row - row, (uint)SHARD) / BLOCK;
    const size_t stride = F.work_lines * BLOCK;
    float8 sum = 0.0f;
    EACH_EIGHT(at) sum += EIGHT(WORK(scores, row), at + label * BLOCK);
    AT(bias_gradients)[(p->first_row + row) / SHARD * rounded_up(F.classes, BLOCK) + label] = sum8(sum);
}

#if LANES == 16
#define TALLY(bins, at, units) INTS(bins, at) += units  // a task has its bins to itself
#else
#define TALLY(bins, at, units) if (at < F.slots * BLOCK) atomic_add(bins + at, units)
#endif

// Adds a row's gradient in LANES columns to its bins of `count` inputs, at most SPAN. All look-ups
// come first, or each would wait for the stores before it.
#define SPAN 8
INLINE void scatter(const Pass *p, global int *bins, global const float *own, ints gradient,
                    const uint count) {
    uint at[SPAN];
    EACH(i, SPAN) if (i < count) at[i] = as_uint(own[i * BLOCK]);
    EACH(i, SPAN) if (i < count) TALLY(bins, at[i], gradient);
}

INLINE void scatter_entries(const Pass *p, global int *bins, uint row, ints gradient) {
    EACH_ENTRY(entry, row) {
        const uint at = entry_slot(p, entry) * BLOCK;
        TALLY(bins, at, rounded(p, to_floats(gradient), entry_value(p, row, entry)));
    }
}
