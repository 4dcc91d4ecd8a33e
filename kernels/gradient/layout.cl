// Where a batch of fits keeps its data. docs/methods/cooperative.md describes the model.
//
// A fit has a table with `width` columns, and a line ("slot") for each knot or label of each input.
// A row's point is the sum over its inputs of one line, or of a mix of two neighbouring lines. The
// columns are `rank` coordinates for each view, then one additive term for each class, if any.
// Every view has the same number of prototypes, sorted by class. Sparse attributes have a slot each,
// whose line is multiplied by the value. Their slots come last, and are updated in groups, each
// like an input with labels.
//
//   positions[first_position + row * stride + input]   slot within the input, plus a fraction of
//                                                      the way to the next; negative if absent
//   entry_slots, entry_values[entry_starts[row] + i]   a row's sparse values that are not 0
//   table, increments, ...[slot * width + column]      two lines of zeros follow the last slot
//   slopes, scales, ...[input * width + column]
//   prototypes[(view * per_view + k) * rank + i]
//
// What a step computes for its rows lies in blocks of 16 rows, so that they are side by side:
//
//   array[(row / 16 * lines + line) * 16 + row % 16]
#include "common/arithmetic.cl"

#define BLOCK 16
#define LOG_LOSS 0
#define SQUARED_LOSS 1
#define ABSOLUTE_LOSS 2
#define POISSON_LOSS 3

// The host reads this declaration, so every field is a uint or a float.
typedef struct {
    uint seed, loss, steps;
    uint batch;  // rows in a step, a multiple of 16
    uint curves, dense, inputs;  // where the inputs with knots, labels and sparse slots end
    uint stride;  // `dense`, rounded up to 16
    uint slots, width;  // `width` is a multiple of 16
    uint views, rank, per_view, classes, is_additive;  // `rank` is a multiple of 4
    uint target_columns;  // 1, or with soft targets a probability for each class
    uint order_size, held_out_size;
    uint input_dropout, view_dropout;  // in 2^-24
    float input_boost, view_boost;  // make up for dropout
    float corridor, lane;  // half widths, in all and for one monotone curve; 0 if there is none
    float slope_rate, curve_rate, label_rate, scale_rate, prototype_rate, bias_rate;
    float decay, additive_decay, sparsity;  // penalties, per step

    uint first_position, first_target, entry_values;  // in `rows`
    uint order, held_out, input_starts, slot_inputs, class_starts, prototype_classes;  // `indices`
    uint entry_starts, entry_slots;  // in `indices` too
    uint cells;  // and so is this: [row * stride + input] = slot * width

    // In `state`. A parameter's array is followed by those of Adam's two moments.
    uint ramps, frequencies;  // by slot
    uint directions;  // by input: 1 or -1 for a monotone curve, else 0
    uint slopes, scales, increments, increment_moments, increment_squares;
    uint table, table_gradient, mean_table;
    uint prototypes, prototype_gradient, mean_prototypes;
    uint biases, mean_biases;
    uint gains;  // of each view's part in the scores
    uint fractions;  // [row * stride + input]
    uint points, point_gradient;  // in blocks, `width` lines
    uint row_gradient;  // the same as [row * width + column]
    uint closeness;  // in blocks, a line per prototype
    uint masses, mass_gradient;  // in blocks, a line per view and class
    uint scores;  // in blocks, a line per class; then their gradient

    uint first_result;  // results[first_result + class * padded held-out rows + row]
} Fit;

// What every phase of a step is given.
typedef struct {
    Fit fit;
    global const float *rows;
    global uint *indices;
    global float *state;
    global float *results;
    uint step;  // or, in scoring, the number of the batch of held-out rows
    uint first_draw;  // the step's place in `order`
    uint is_training;  // otherwise the mean parameters score held-out rows
    float correction, pace;  // of Adam's rates, and of the running mean of the parameters
} Pass;

#define PASS_ARGUMENTS \
    global const Fit *fits, global const float *rows, global uint *indices, global float *state, \
    global float *results, global const float2 *schedule, const uint schedule_size, \
    global const uint *active, const uint active_count, const uint is_training

INLINE uint rounded_up(uint size, uint unit) { return (size + unit - 1) / unit * unit; }

INLINE uint step_count(const Fit *fit, uint is_training) {
    return is_training ? fit->steps : (fit->held_out_size + fit->batch - 1) / fit->batch;
}

#define BEGIN_PASS(pass, number, step_number) \
    const float2 planned = schedule[min(step_number, schedule_size - 1)]; \
    global const Fit *own_fit = fits + active[number]; \
    const uint first_draw = step_number % (own_fit->order_size / own_fit->batch) * own_fit->batch; \
    const Pass pass = {*own_fit, rows, indices, state, results, step_number, first_draw, \
                       is_training, planned.x, planned.y};

#define F p->fit
#define AT(field) (p->state + F.field)
#define INDICES(field) (p->indices + F.field)
#define IN_BLOCK(row, lines, line) (((row) / BLOCK * (lines) + (line)) * BLOCK + (row) % BLOCK)
#define EACH(i, count) UNROLLED for (uint i = 0; i < (count); i++)

// The number in the data of a batch's row.
INLINE uint source_row(const Pass *p, uint row) {
    if (p->is_training) return INDICES(order)[p->first_draw + row];
    return INDICES(held_out)[min(p->step * F.batch + row, F.held_out_size - 1)];
}

// 24 random bits for each `item`, which depend on the fit's seed and the step alone.
#define SCRAMBLE(x, purpose) \
    x += (F.seed + purpose) * 0x9E3779B1u; \
    x = (x ^ (x >> 16)) * 0x7FEB352Du + p->step * 0x85EBCA6Bu; \
    x = (x ^ (x >> 15)) * 0x846CA68Bu; \
    x = (x ^ (x >> 16)) * 0x7FEB352Du >> 8;

INLINE ints random_bits(const Pass *p, uint purpose, uints item) {
    SCRAMBLE(item, purpose)
    return as_ints(item);
}

#define EACH_ENTRY(entry, row) \
    for (uint source = source_row(p, row), entry = INDICES(entry_starts)[source], \
              end = INDICES(entry_starts)[source + 1]; entry < end; entry++)

// A sparse value of a batch's row, or 0 where it is dropped.
INLINE float entry_value(const Pass *p, uint row, uint entry) {
    uint bits = INDICES(entry_slots)[entry] * F.batch + row;
    SCRAMBLE(bits, 2)
    return p->is_training && bits < F.input_dropout ? 0.0f : p->rows[F.entry_values + entry];
}
