// Where a batch of fits keeps its data. docs/methods/cooperative.md describes the model.
//
// A fit has a table with `width` columns, and a line ("slot") for each knot or label of each input.
// A row's point is the sum over its inputs of one line, or of a mix of two neighbouring lines. The
// columns are `rank` coordinates for each view, then one additive term for each class, if any.
// Every view has the same number of prototypes, sorted by class. Sparse attributes have a slot each,
// whose line is multiplied by the value. Their slots come last, and are updated in groups, each
// like an input with labels.
//
//   positions[row * dense + input]                     slot within the input, plus a fraction of
//                                                      the way to the next; negative if absent
//   entry_slots, entry_values[entry_starts[row] + i]   a row's sparse values that are not 0
//   table, increments, ...[(column / 16 * slots + slot) * 16 + column % 16]
//   slopes, scales, ...[input * width + column]
//   prototypes[(view * per_view + k) * rank + i]
//
// What a step computes for its rows lies in blocks of 16 rows, so that they are side by side:
//
//   [(row / 16 * lines in a block + first line of the array + line) * 16 + row % 16]
#include "common/arithmetic.cl"

#define BLOCK 16
#define SHARD 128  // rows of a step whose floating-point gradients are added up together

// The host reads this declaration, so every field is a uint or a float.
typedef struct {
    uint seed, loss, steps;
    float loss_parameter;  // a quantile's level, or Tweedie's power
    uint batch;  // rows in a step, a multiple of 16
    uint curves, dense, inputs;  // where the inputs with knots, labels and sparse slots end
    uint slots, width;  // `width` is a multiple of 16
    uint views, rank, per_view, classes, is_additive;  // `rank` is a multiple of 4
    uint target_columns;  // 1, or with soft targets a probability for each class
    uint order_size, held_out_size;  // multiples of 16
    uint input_dropout, view_dropout;  // in 2^-24
    float input_boost, view_boost;  // make up for dropout
    float corridor, lane;  // half widths, in all and for one monotone curve; 0 if there is none
    float slope_rate, curve_rate, label_rate, scale_rate, prototype_rate, bias_rate;
    uint last_step;  // at which the rates reach 0,
    float cooling;  // falling by this share a step
    float decay, additive_decay, sparsity;  // penalties, per step
    // The table's gradient is a sum of whole `unit`s, at most `most_units` from each row.
    float unit, per_unit, most_units;

    // In `rows`.
    uint positions, targets, entry_values;
    uint ramps, frequencies;  // by slot
    uint directions;  // by input: 1 or -1 for a monotone curve, else 0
    uint gains;  // of each view's part in the scores

    // In `indices`.
    uint order, held_out, input_starts, class_starts, entry_starts, entry_slots;

    // In `state`. A parameter's array is followed by those of Adam's two moments.
    uint slopes, scales, increments, increment_moments, increment_squares;
    uint table, table_gradient, prototypes, biases;
    uint prototype_gradients, bias_gradients;  // of each shard

    // In `results`.
    uint mean_table, mean_prototypes, mean_biases;
    uint held_out_scores;  // [class * held_out_size + row]

    // In `scratch`: the blocks of a step. The arrays that the table's gradient needs are `kept`.
    uint kept, kept_lines, work, work_lines;
    // First lines in a kept block.
    uint bins, point_gradient;  // a line per input, and per column
    // And in a block of work.
    uint cells, lowers, uppers;  // for each input: its lower slot, and the weights of two slots
    uint points, pulls;  // a line per column, and per prototype
    uint view_gains, masses, logarithms;  // a line per view, and two per view and class
    uint scores;  // a line per class; then their gradient
} Fit;

// What every phase of a step is given. Rows count from `first_row`.
typedef struct {
    global const Fit *fit;
    global const float *rows;
    global const uint *indices;
    global float *state, *results, *kept, *work;
    global const uint *sources;  // the number in the data of each row
    uint step, first_row;  // in the step's batch, or among the held-out rows
    uint is_training;  // otherwise the mean parameters score held-out rows
    float correction, pace;  // of Adam's rates, and of the running mean of the parameters
} Pass;

#define F p->fit[0]
#define AT(field) (p->state + F.field)
#define GIVEN(field) (p->rows + F.field)
#define INDICES(field) (p->indices + F.field)
#define RESULT(field) (p->results + F.field)
#define KEPT(field, row) (p->kept + ((row) / BLOCK * F.kept_lines + F.field) * BLOCK + (row) % BLOCK)
#define WORK(field, row) (p->work + ((row) / BLOCK * F.work_lines + F.field) * BLOCK + (row) % BLOCK)
#define IN_TABLE(column) ((column) / BLOCK * F.slots * BLOCK + (column) % BLOCK)
// The table's gradient has a spare line for each input, which takes the rows where that is absent.
#define BINS(column) \
    ((global int *)AT(table_gradient) + (column) / BLOCK * (F.slots + F.dense) * BLOCK + (column) % BLOCK)
#define INTS(buffer, at) (*(global ints *)((buffer) + (at)))
#define EACH(i, count) UNROLLED for (uint i = 0; i < (count); i++)

// A GPU waits for each load, unless the loop is unrolled so that it can ask for several at once.
// PoCL 7's compiler crashes on such loops in a kernel with barriers.
#if LANES == 16 || FORBIDS_UNROLLING
#define AHEAD ROLLED
#else
#define AHEAD _Pragma("unroll 8")
#endif

INLINE uint rounded_up(uint size, uint unit) { return (size + unit - 1) / unit * unit; }

// 24 random bits for each `item`, which depend on the fit's seed and the step alone.
#define SCRAMBLE(x, purpose) \
    x += (F.seed + purpose) * 0x9E3779B1u; \
    x = (x ^ (x >> 16)) * 0x7FEB352Du + p->step * 0x85EBCA6Bu; \
    x = (x ^ (x >> 15)) * 0x846CA68Bu; \
    x = (x ^ (x >> 16)) * 0x7FEB352Du >> 8;

// For LANES rows, and their input or view `number`.
INLINE ints random_bits(const Pass *p, uint purpose, uint number, uint row) {
    uints bits = number * F.batch + p->first_row + row + LANE_NUMBERS;
    SCRAMBLE(bits, purpose)
    return as_ints(bits);
}

#define EACH_ENTRY(entry, row) \
    for (uint entry = INDICES(entry_starts)[p->sources[row]], \
              end = INDICES(entry_starts)[p->sources[row] + 1]; entry < end; entry++)

INLINE uint entry_slot(const Pass *p, uint entry) {
    return INDICES(input_starts)[F.dense] + INDICES(entry_slots)[entry];
}

// A sparse value of a row, or 0 where it is dropped.
INLINE float entry_value(const Pass *p, uint row, uint entry) {
    uint bits = entry_slot(p, entry) * F.batch + p->first_row + row;
    SCRAMBLE(bits, 2)
    return p->is_training && bits < F.input_dropout ? 0.0f : GIVEN(entry_values)[entry];
}
