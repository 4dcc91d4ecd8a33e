// From rows to their scores. Each function is one task of a phase.
#include "gradient/functions.cl"
#include "gradient/layout.cl"

#define FARTHEST 256.0f  // bounds 1 + distance / 8, so that its powers cannot underflow

// The columns that one task sums, which share each look-up.
#if LANES == 16
#define COLUMNS 16
typedef float16 columns;
#else
#define COLUMNS 4
typedef float4 columns;
#endif
#define LINE(table, at) (*(global const columns *)((table) + (at)))

typedef floats __attribute__((aligned(4))) unaligned_floats;

// The slots of LANES inputs of LANES rows. An absent or dropped input gets weights of 0.
// The gradient goes to just one of two knots, drawn by their weights, which halves its cost.
INLINE void locate(const Pass *p, uint row, uint first) {
    floats tile[LANES];
    EACH(i, LANES)
        tile[i] = *(global const unaligned_floats *)(GIVEN(positions) + p->sources[row + i] * F.dense + first);
    transpose(tile);
    const uint end = min(first + LANES, F.dense);
    for (uint input = first; input < end; input++) {
        const floats position = tile[input - first];
        const int start = INDICES(input_starts)[input];
        const int last = INDICES(input_starts)[input + 1] - start - 1 - (input < F.curves);
        const ints slot = clamped(to_ints(position), (ints)0, (ints)last);
        const floats upper = position - to_floats(slot);
        ints is_absent = position < 0.0f;
        if (p->is_training) {
            const ints bits = random_bits(p, 0, input, row);
            const ints bin = upper * 256.0f > to_floats(bits & 255) + 0.5f ? slot + 1 : slot;
            is_absent |= bits < (int)F.input_dropout;
            INTS(KEPT(bins, row), input * BLOCK) = (is_absent ? (ints)(F.slots + input) : start + bin) * BLOCK;
        }
        INTS(WORK(cells, row), input * BLOCK) = (start + slot) * BLOCK;
        WRITE(WORK(lowers, row), input * BLOCK) = is_absent ? (floats)0.0f : 1.0f - upper;
        WRITE(WORK(uppers, row), input * BLOCK) = is_absent ? (floats)0.0f : upper;
    }
}

INLINE columns sum_of_lines(const Pass *p, global const float *table, uint row) {
    global const uint *cells = (global const uint *)WORK(cells, row);
    global const float *lowers = WORK(lowers, row), *uppers = WORK(uppers, row);
    columns lower = 0.0f, upper = 0.0f;
    size_t at = 0;
    AHEAD for (; at < F.curves * BLOCK; at += BLOCK) {
        global const float *line = table + cells[at];
        multiply_add(lower, (columns)lowers[at], LINE(line, 0));
        multiply_add(upper, (columns)uppers[at], LINE(line, BLOCK));
    }
    AHEAD for (; at < F.dense * BLOCK; at += BLOCK)
        multiply_add(lower, (columns)lowers[at], LINE(table, cells[at]));
    if (F.dense < F.inputs) EACH_ENTRY(entry, row)
        multiply_add(upper, (columns)entry_value(p, row, entry),
                     LINE(table, entry_slot(p, entry) * BLOCK));
    return (lower + upper) * (p->is_training ? F.input_boost : 1.0f);
}

// COLUMNS columns of the points of LANES rows.
INLINE void embed(const Pass *p, uint row, uint column) {
    global const float *table = (p->is_training ? AT(table) : RESULT(mean_table)) + IN_TABLE(column);
    union { columns of_row[LANES]; floats of_column[COLUMNS]; } tile;
    ROLLED for (uint i = 0; i < LANES; i++) tile.of_row[i] = sum_of_lines(p, table, row + i);
    transpose(tile.of_column);
    global float *points = WORK(points, row) + column * BLOCK;
    EACH(i, COLUMNS) WRITE(points, i * BLOCK) = tile.of_column[i];
}

// For LANES rows and `count` prototypes of a view: q = 1 / (1 + squared distance / 8).
INLINE void measure(const Pass *p, uint row, uint view, uint first, const uint count) {
    const size_t rank = F.rank, number = view * F.per_view + first;
    global const float *centres =
        (p->is_training ? AT(prototypes) : RESULT(mean_prototypes)) + number * rank;
    global const float *point = WORK(points, row) + view * rank * BLOCK;
    floats distances[4];
    EACH(j, 4) distances[j] = 0.0f;
    ROLLED for (size_t start = 0; start < rank; start += 4) {
        EACH(j, 4) if (j < count) {
            const float4 centre = *(global const float4 *)(centres + j * rank + start);
            const float coordinates[4] = {centre.x, centre.y, centre.z, centre.w};
            EACH(i, 4) {
                const floats gap = READ(point, (start + i) * BLOCK) - coordinates[i];
                multiply_add(distances[j], gap, gap);
            }
        }
    }
    global float *pulls = WORK(pulls, row) + number * BLOCK;
    EACH(j, 4) if (j < count) {
        const floats spread = horner(distances[j], 0.125f, 1.0f);
        WRITE(pulls, j * BLOCK) = reciprocal(lesser(spread, (floats)FARTHEST));
    }
}

// For LANES rows, a class's mass in a view: the sum of q^8 over its prototypes.
INLINE void weigh(const Pass *p, uint row, uint view, uint label) {
    global const float *pulls = WORK(pulls, row) + view * F.per_view * BLOCK;
    const size_t end = INDICES(class_starts)[label + 1], at = (view * F.classes + label) * BLOCK;
    floats mass = 0.0f;
    AHEAD for (size_t k = INDICES(class_starts)[label]; k < end; k++) {
        const floats q = READ(pulls, k * BLOCK), q4 = (q * q) * (q * q);
        multiply_add(mass, q4, q4);
    }
    WRITE(WORK(masses, row), at) = mass;
    WRITE(WORK(logarithms, row), at) = logarithm(mass);
}

// A view's factor in the scores of LANES rows: 0 where it is dropped.
INLINE floats view_gain(const Pass *p, uint row, uint view) {
    if (!p->is_training) return GIVEN(gains)[view];
    const ints is_dropped = random_bits(p, 1, view, row) < (int)F.view_dropout;
    return is_dropped ? (floats)0.0f : (floats)(GIVEN(gains)[view] * F.view_boost);
}

// A class's scores for LANES rows.
INLINE void score(const Pass *p, uint row, uint label) {
    floats sum = (p->is_training ? AT(biases) : RESULT(mean_biases))[label];
    if (F.is_additive) sum += READ(WORK(points, row), (F.views * F.rank + label) * BLOCK);
    AHEAD for (uint view = 0; view < F.views; view++)
        multiply_add(sum, READ(WORK(view_gains, row), view * BLOCK),
                     READ(WORK(logarithms, row), (view * F.classes + label) * BLOCK));
    if (p->is_training) WRITE(WORK(scores, row), label * BLOCK) = sum;
    else WRITE(RESULT(held_out_scores), label * F.held_out_size + p->first_row + row) = sum;
}
