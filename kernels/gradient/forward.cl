// From a batch's rows to their scores and the loss's gradient. Each function is one task of a phase.
#include "gradient/functions.cl"
#include "gradient/layout.cl"

#define WIDEST (LANES == 16 ? 2 : 1)  // vectors of columns in a task, which share each look-up
#define EACH_VECTOR(i) EACH(i, WIDEST) if (i < vectors)
#define FARTHEST 256.0f  // bounds 1 + distance / 8, so that its powers cannot underflow

// The slots of LANES inputs of a row. An absent or dropped input gets the lines of zeros.
INLINE void locate(const Pass *p, uint row, uint input) {
    const floats position = READ(p->rows + F.first_position, source_row(p, row) * F.stride + input);
    const uint cell = row * F.stride + input;
    ints is_absent = position < 0.0f;
    if (p->is_training && F.input_dropout)
        is_absent |= random_bits(p, 0, cell + LANE_NUMBERS) < (int)F.input_dropout;
    const ints slot = to_ints(position) + *(global const ints *)(INDICES(input_starts) + input);
    *(global ints *)(INDICES(cells) + cell) = (is_absent ? (ints)F.slots : slot) * (int)F.width;
    WRITE(AT(fractions), cell) = position - to_floats(to_ints(position));
}

// `vectors` × LANES columns of the points of LANES rows.
INLINE void embed(const Pass *p, uint first_row, uint column, const uint vectors) {
    global const float *table = (p->is_training ? AT(table) : AT(mean_table)) + column;
    const float boost = p->is_training ? F.input_boost : 1.0f;
    floats tile[WIDEST][LANES];
    ROLLED for (uint row = 0; row < LANES; row++) {
        global const uint *cells = INDICES(cells) + (first_row + row) * F.stride;
        global const float *fractions = AT(fractions) + (first_row + row) * F.stride;
        floats lower[WIDEST], upper[WIDEST];
        EACH_VECTOR(i) lower[i] = upper[i] = 0.0f;
        for (uint input = 0; input < F.curves; input++) {
            global const float *line = table + cells[input];
            const floats fraction = fractions[input];
            EACH_VECTOR(i) {
                multiply_add(lower[i], 1.0f - fraction, READ(line, i * LANES));
                multiply_add(upper[i], fraction, READ(line + F.width, i * LANES));
            }
        }
        for (uint input = F.curves; input < F.dense; input++)
            EACH_VECTOR(i) lower[i] += READ(table + cells[input], i * LANES);
        if (F.dense < F.inputs) EACH_ENTRY(entry, first_row + row) {
            global const float *line = table + INDICES(entry_slots)[entry] * F.width;
            const floats value = entry_value(p, first_row + row, entry);
            EACH_VECTOR(i) multiply_add(upper[i], value, READ(line, i * LANES));
        }
        EACH_VECTOR(i) tile[i][row] = (lower[i] + upper[i]) * boost;
    }
    global float *points = AT(points) + IN_BLOCK(first_row, F.width, column);
    EACH_VECTOR(i) {
        transpose(tile[i]);
        EACH(j, LANES) WRITE(points, (i * LANES + j) * BLOCK) = tile[i][j];
    }
}

// For LANES rows, a class's mass in a view: the sum over its prototypes of q^8, where
// q = 1 / (1 + squared distance / 8). `closeness` gets q^9, which the gradient needs.
INLINE void weigh(const Pass *p, uint row, uint view, uint label) {
    global const float *prototypes =
        (p->is_training ? AT(prototypes) : AT(mean_prototypes)) + view * F.per_view * F.rank;
    global const float *point = AT(points) + IN_BLOCK(row, F.width, view * F.rank);
    global float *closeness = AT(closeness) + IN_BLOCK(row, F.views * F.per_view, view * F.per_view);
    const uint end = INDICES(class_starts)[label + 1];
    floats mass = 0.0f;
    for (uint k = INDICES(class_starts)[label]; k < end; k += 4) {
        global const float *centres[4];
        floats distances[4];
        EACH(j, 4) centres[j] = prototypes + min(k + j, end - 1) * F.rank, distances[j] = 0.0f;
        ROLLED for (size_t first = 0; first < F.rank; first += 4) {
            EACH(i, 4) EACH(j, 4) {
                const floats gap = READ(point, (first + i) * BLOCK) - centres[j][first + i];
                multiply_add(distances[j], gap, gap);
            }
        }
        EACH(j, 4) if (k + j < end) {
            const floats spread = horner(distances[j], 0.125f, 1.0f);
            const floats q = reciprocal(lesser(spread, (floats)FARTHEST));
            const floats q4 = (q * q) * (q * q);
            multiply_add(mass, q4, q4);
            WRITE(closeness, (k + j) * BLOCK) = spread < FARTHEST ? (q4 * q) * q4 : (floats)0.0f;
        }
    }
    WRITE(AT(masses), IN_BLOCK(row, F.views * F.classes, view * F.classes + label)) = mass;
}

// A view's factor in the scores of LANES rows: 0 where it is dropped.
INLINE floats view_gain(const Pass *p, uint row, uint view) {
    if (!p->is_training) return AT(gains)[view];
    const ints is_dropped =
        random_bits(p, 1, view * F.batch + row + LANE_NUMBERS) < (int)F.view_dropout;
    return is_dropped ? (floats)0.0f : (floats)(AT(gains)[view] * F.view_boost);
}

// One column of the targets of LANES rows.
INLINE floats read_targets(const Pass *p, uint row, uint column) {
    float targets[LANES] ALIGNED;
    for (uint i = 0; i < LANES; i++)
        targets[i] = p->rows[F.first_target + source_row(p, row + i) * F.target_columns + column];
    return *(floats *)targets;
}

// Replaces the scores of LANES rows by the loss's gradient. A number is score 1 less score 0.
INLINE void differentiate(const Pass *p, global float *scores, uint row) {
    const floats target = read_targets(p, row, 0);
    if (F.loss != LOG_LOSS) {
        floats value = READ(scores, BLOCK) - READ(scores, 0);
        if (F.loss == POISSON_LOSS) value = exponential(clamped(value, (floats)-30.0f, (floats)12.0f));
        floats slope = value - target;
        if (F.loss == ABSOLUTE_LOSS) slope = slope * 0x1p10f;  // smooth only very near 0
        if (F.loss == ABSOLUTE_LOSS) slope = clamped(slope, (floats)-1.0f, (floats)1.0f);
        WRITE(scores, 0) = -slope, WRITE(scores, BLOCK) = slope;
        return;
    }
    floats top = READ(scores, 0), total = 0.0f;
    for (uint label = 1; label < F.classes; label++) top = greater(top, READ(scores, label * BLOCK));
    for (uint label = 0; label < F.classes; label++) {
        const floats gap = READ(scores, label * BLOCK) - top;
        total += WRITE(scores, label * BLOCK) = exponential(greater(gap, (floats)-30.0f));
    }
    const floats share = reciprocal(total);
    for (uint label = 0; label < F.classes; label++) {
        floats slope = target == (float)label ? (floats)-1.0f : (floats)0.0f;
        if (F.target_columns > 1) slope = -read_targets(p, row, label);
        multiply_add(slope, READ(scores, label * BLOCK), share);
        WRITE(scores, label * BLOCK) = magnitude(slope) < 2e-5f ? (floats)0.0f : slope;
    }
}

// The scores of LANES rows. In training, it goes on to the gradient of the masses.
INLINE void score(const Pass *p, uint row) {
    const uint additive = IN_BLOCK(row, F.width, F.views * F.rank);
    const uint masses = IN_BLOCK(row, F.views * F.classes, 0);
    global const float *biases = p->is_training ? AT(biases) : AT(mean_biases);
    global float *scores = AT(scores) + IN_BLOCK(row, F.classes, 0);
    for (uint label = 0; label < F.classes; label++) {
        const floats term = F.is_additive ? READ(AT(points), additive + label * BLOCK) : (floats)0.0f;
        WRITE(scores, label * BLOCK) = biases[label] + term;
    }
    for (uint view = 0, at = masses; view < F.views; view++) {
        const floats gain = view_gain(p, row, view);
        for (uint label = 0; label < F.classes; label++, at += BLOCK) {
            floats sum = READ(scores, label * BLOCK);
            multiply_add(sum, gain, logarithm(READ(AT(masses), at)));
            WRITE(scores, label * BLOCK) = sum;
        }
    }
    if (!p->is_training) {
        global float *results = p->results + F.first_result + p->step * F.batch + row;
        for (uint label = 0; label < F.classes; label++)
            WRITE(results, label * rounded_up(F.held_out_size, F.batch)) = READ(scores, label * BLOCK);
        return;
    }

    differentiate(p, scores, row);
    for (uint label = 0; label < F.classes * F.is_additive; label++)
        WRITE(AT(point_gradient), additive + label * BLOCK) =
            READ(scores, label * BLOCK) * F.input_boost;
    for (uint view = 0, at = masses; view < F.views; view++) {
        const floats gain = 2.0f * view_gain(p, row, view);  // 2 from the squared distance
        for (uint label = 0; label < F.classes; label++, at += BLOCK)
            WRITE(AT(mass_gradient), at) =
                gain * READ(scores, label * BLOCK) * reciprocal(READ(AT(masses), at));
    }
}
