// From the raw values of rows to each class's score, for a trained `cooperative`.
// `Sum.scores_of` in clcentroid/scoring/model.py is the definition.
//
// A work-item takes one tile of LANES rows after another through three phases: it locates each
// input's value among its slots, sums the table's lines there to get a point, and measures that
// against the prototypes of each view. A row's scores depend on no other row.
//
//   values[column * tiles + tile],  scores[class * tiles + tile]
//   table[strip * (slots + 2) + slot]    STRIP columns of a line; the last two slots hold zeros
//   prototypes                           of each in turn: |p|^2 + 8, and then -2 p
//   class_sizes[view * classes + class]  how many prototypes
//
// A work-item keeps what one phase hands to the next in global memory, so that no size is limited:
//
//   slots, shares   [(group * inputs + input) * GROUP + item]
//   points          [(group * strips * STRIP + column) * GROUP + item]
#include "scoring/doubles.cl"

#define STRIP 16
#define FARTHEST 256.0  // 1 + Closeness.FARTHEST / 8, of model.py

enum { CURVE, INTERVALS, LABELS };

typedef struct {
    uint kind, column;
    uint first_slot;
    uint first_bound, bounds;  // a curve's halved knots, or the edges between intervals
    uint first_place, places;  // a position for each label or interval; the last is for a gap
} Input;

INLINE longs count_below(global const double *sorted, uint count, doubles value) {
    longs below = 0;
    for (uint left = count; left > 0; left /= 2) {
        const long step = (left + 1) / 2;
        below += gather_as(doubles, sorted + step - 1, below) < value ? (longs)step : (longs)0;
    }
    return below;
}

// A value takes 1 - share of one slot's line, and share of the next one's.
INLINE void locate(const Input input, doubles value, global const double *bounds,
                   global const double *places, uint zero_slot, global longs *slot,
                   global doubles *share) {
    bounds += input.first_bound;
    if (input.kind == CURVE) {
        value *= 0.5;  // so that no difference overflows
        const longs lower = count_below(bounds + 1, input.bounds - 2, value);
        const doubles low = gather_as(doubles, bounds, lower), high = gather_as(doubles, bounds + 1, lower);
        const doubles part = (value - low) / (high - low);
        *share = clamped(part, (doubles)0.0, (doubles)1.0);  // NaN becomes 0
        *slot = value == value ? lower + input.first_slot : (longs)zero_slot;
    } else {
        const longs gap = input.places - 1;
        longs group;
        if (input.kind == LABELS) group = value >= 0.0 ? to_longs(value) : gap;
        else group = value == value ? count_below(bounds, input.bounds, value) : gap;
        const doubles position = gather_as(doubles, places + input.first_place, group);
        const longs lower = to_longs(position);
        *share = position - to_doubles(lower);
        *slot = position >= 0.0 ? lower + input.first_slot : (longs)zero_slot;
    }
}

// One strip of one row's point. The pointers are at that row's lane.
INLINE void sum_lines(global const float16 *strip, uint inputs, global const long *slots,
                      global const double *shares, global double *point) {
    double16 lower = 0.0, upper = 0.0;
    ROLLED for (uint input = 0; input < inputs; input++) {
        global const float16 *line = strip + slots[input * GROUP * LANES];
        const double share = shares[input * GROUP * LANES];
        multiply_add(lower, widened(line[0]), (double16)(1.0 - share));
        multiply_add(upper, widened(line[1]), (double16)share);
    }
    double sums[STRIP] __attribute__((aligned(128)));
    *(double16 *)sums = lower + upper;
    UNROLLED for (uint column = 0; column < STRIP; column++)
        point[column * GROUP * LANES] = sums[column];
}

// (1 + d^2 / 8)^-8, for a point of the squared length `norm` at the distance d from a prototype.
INLINE doubles closeness(global const double *prototype, global const doubles *point, uint rank,
                         doubles norm) {
    doubles shifted = norm + prototype[0];
    for (uint d = 0; d < rank; d++)
        multiply_add(shifted, point[d * GROUP], (doubles)prototype[d + 1]);
    doubles power = 8.0 / lesser(shifted, (doubles)(8 * FARTHEST));
    UNROLLED for (uint squaring = 0; squaring < 3; squaring++) power *= power;
    return power;
}

kernel IN_GROUPS void score_values(
    const uint input_count, const uint zero_slot, const uint strips, const uint views,
    const uint classes, const uint additive_column,  // past the last if there is no additive term
    global const Input *restrict inputs, global const double *restrict bounds,
    global const double *restrict places, global const float16 *restrict table,
    global const uint *restrict ranks, global const double *restrict gains,
    global const uint *restrict class_sizes, global const double *restrict prototypes,
    global const double *restrict biases, global longs *slots, global doubles *shares,
    global doubles *points, const uint tiles, global const doubles *restrict values,
    global doubles *restrict scores) {
    slots += get_group_id(0) * input_count * GROUP + get_local_id(0);
    shares += get_group_id(0) * input_count * GROUP + get_local_id(0);
    points += get_group_id(0) * strips * STRIP * GROUP + get_local_id(0);

    for (uint tile = get_global_id(0); tile < tiles; tile += get_global_size(0)) {
        for (uint number = 0; number < input_count; number++)
            locate(inputs[number], values[inputs[number].column * tiles + tile], bounds, places,
                   zero_slot, slots + number * GROUP, shares + number * GROUP);

        for (uint strip = 0; strip < strips; strip++)
            ROLLED for (uint lane = 0; lane < LANES; lane++)
                sum_lines(table + strip * (zero_slot + 2), input_count, (global long *)slots + lane,
                          (global double *)shares + lane,
                          (global double *)(points + strip * STRIP * GROUP) + lane);

        for (uint label = 0; label < classes; label++) {
            doubles score = biases[label];
            if (additive_column < strips * STRIP)
                score += points[(additive_column + label) * GROUP];
            scores[label * tiles + tile] = score;
        }
        global const doubles *point = points;
        global const double *prototype = prototypes;
        for (uint view = 0; view < views; view++) {
            const uint rank = ranks[view];
            doubles norm = 0.0;
            for (uint d = 0; d < rank; d++) multiply_add(norm, point[d * GROUP], point[d * GROUP]);
            for (uint label = 0; label < classes; label++) {
                doubles sum = 0.0;
                for (uint left = class_sizes[view * classes + label]; left > 0; left--) {
                    sum += closeness(prototype, point, rank, norm);
                    prototype += rank + 1;
                }
                doubles score = scores[label * tiles + tile];
                multiply_add(score, logarithm(sum), (doubles)gains[view]);
                scores[label * tiles + tile] = score;
            }
            point += rank * GROUP;
        }
    }
}
