// From the gradient of the masses to those of the points, the prototypes and the table.
//
// With pull = mass_gradient × closeness, a prototype's gradient is the sum over rows of
// pull × (point - prototype), and a point's is the sum over prototypes of the opposite.
#include "gradient/forward.cl"

// `count` coordinates, at most 16, of the points of LANES rows in a view.
INLINE void pull_points(const Pass *p, uint row, uint view, uint first, const uint count) {
    global const float *centre = AT(prototypes) + view * F.per_view * F.rank + first;
    global const float *closeness =
        AT(closeness) + IN_BLOCK(row, F.views * F.per_view, view * F.per_view);
    global const float *slopes =
        AT(mass_gradient) + IN_BLOCK(row, F.views * F.classes, view * F.classes);
    global const uint *labels = INDICES(prototype_classes);
    floats sums[16], total = 0.0f;
    EACH(i, 16) sums[i] = 0.0f;
    ROLLED for (size_t k = 0; k < F.per_view; k++, centre += F.rank) {
        const floats pull = READ(slopes, labels[k] * BLOCK) * READ(closeness, k * BLOCK);
        total += pull;
        EACH(i, 16) if (i < count) multiply_add(sums[i], pull, (floats)centre[i]);
    }
    const size_t at = IN_BLOCK(row, F.width, view * F.rank + first);
    EACH(i, 16) if (i < count) {
        multiply_add(sums[i], -total, READ(AT(points) + at, i * BLOCK));
        WRITE(AT(point_gradient) + at, i * BLOCK) = sums[i] * F.input_boost;
    }
}

// `count` coordinates of a prototype, summed over the rows from `lane` in steps of 16.
// A CPU has all 16 partial sums in one vector. A GPU stores each, and the update adds them.
INLINE void pull_prototype(const Pass *p, uint view, uint k, uint first, const uint count,
                           uint lane) {
    const uint number = view * F.per_view + k, label = INDICES(prototype_classes)[k];
    global const float *closeness = AT(closeness) + number * BLOCK + lane;
    global const float *slope = AT(mass_gradient) + (view * F.classes + label) * BLOCK + lane;
    global const float *point = AT(points) + (view * F.rank + first) * BLOCK + lane;
    floats sums[16], total = 0.0f;
    EACH(i, 16) sums[i] = 0.0f;
    ROLLED for (uint row = 0; row < F.batch; row += BLOCK) {
        const floats pull = READ(slope, 0) * READ(closeness, 0);
        total += pull;
        EACH(i, 16) if (i < count) multiply_add(sums[i], pull, READ(point, i * BLOCK));
        closeness += F.views * F.per_view * BLOCK, slope += F.views * F.classes * BLOCK;
        point += F.width * BLOCK;
    }
    const size_t at = number * F.rank + first;
    EACH(i, 16) if (i < count) {
        const floats coordinate = AT(prototypes)[at + i];
        multiply_add(sums[i], -total, coordinate);
#if LANES == 16
        AT(prototype_gradient)[at + i] = sum16(sums[i]);
#else
        AT(prototype_gradient)[(at + i) * BLOCK + lane] = sums[i];
#endif
    }
}

#if LANES == 16

// Turns a tile of the points' gradient, so that a row's columns are side by side.
INLINE void turn_gradient(const Pass *p, uint row, uint column) {
    floats tile[LANES];
    global const float *from = AT(point_gradient) + IN_BLOCK(row, F.width, column);
    EACH(i, LANES) tile[i] = READ(from, i * BLOCK);
    transpose(tile);
    EACH(i, LANES) WRITE(AT(row_gradient), (row + i) * F.width + column) = tile[i];
}

// A CPU takes the rows in order, and adds each to the slots that it used.
INLINE void scatter_gradient(const Pass *p, uint row, uint column, const uint vectors) {
    global const uint *cells = INDICES(cells) + row * F.stride;
    global const float *fractions = AT(fractions) + row * F.stride;
    global float *table = AT(table_gradient) + column;
    floats slope[WIDEST];
    EACH_VECTOR(i) slope[i] = READ(AT(row_gradient), row * F.width + column + i * LANES);
    for (uint input = 0; input < F.curves; input++) {
        global float *line = table + cells[input];
        const floats fraction = fractions[input];
        EACH_VECTOR(i) {
            multiply_add(WRITE(line, i * LANES), 1.0f - fraction, slope[i]);
            multiply_add(WRITE(line + F.width, i * LANES), fraction, slope[i]);
        }
    }
    for (uint input = F.curves; input < F.dense; input++) {
        global float *line = table + cells[input];
        EACH_VECTOR(i) WRITE(line, i * LANES) += slope[i];
    }
    if (F.dense < F.inputs) EACH_ENTRY(entry, row) {
        global float *line = table + INDICES(entry_slots)[entry] * F.width;
        const floats value = entry_value(p, row, entry);
        EACH_VECTOR(i) multiply_add(WRITE(line, i * LANES), value, slope[i]);
    }
}

#else

// A GPU has a work-item for each entry of the table, which looks for the rows that used it.
// That needs no atomics, and adds in the same order as the CPU.
INLINE void gather_gradient(const Pass *p, uint slot, uint column) {
    const uint input = INDICES(slot_inputs)[slot], own = slot * F.width;
    const bool follows_a_knot = input < F.curves && slot > INDICES(input_starts)[input];
    float sum = 0.0f;
    for (uint row = 0; row < F.batch; row++) {
        const uint cell = INDICES(cells)[row * F.stride + input];
        if (cell != own && !(follows_a_knot && cell + F.width == own)) continue;
        const float fraction = AT(fractions)[row * F.stride + input];
        multiply_add(sum, cell == own ? 1.0f - fraction : fraction,
                     AT(point_gradient)[IN_BLOCK(row, F.width, column)]);
    }
    AT(table_gradient)[own + column] = sum;
}

// Sparse slots are too many for that. A work-item takes a column of all that share a remainder.
#define REMAINDERS 64
INLINE void gather_sparse_gradient(const Pass *p, uint remainder, uint column) {
    for (uint row = 0; row < F.batch; row++) EACH_ENTRY(entry, row) {
        const uint slot = INDICES(entry_slots)[entry];
        if (slot % REMAINDERS != remainder) continue;
        multiply_add(AT(table_gradient)[slot * F.width + column], entry_value(p, row, entry),
                     AT(point_gradient)[IN_BLOCK(row, F.width, column)]);
    }
}

#endif
