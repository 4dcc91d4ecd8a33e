// Adam's step, and the running mean of the parameters, which is the model that a fit returns.
//
// A column of an input's part of the table is scale × (shape - its mean over the training rows).
// For labels, the shape is `increments` itself. For a curve it is slope × ramp, plus the running
// sum of the increments over the root of the number of knots. So decay makes a curve straight.
//
// With monotone curves, each step ends by restoring the rules in opencl/gradient/monotone.py.
#include "gradient/functions.cl"
#include "gradient/layout.cl"

#define TINY_SQUARE 1e-9f

// Flushed, or a momentum with no gradient would decay into the denormal numbers.
INLINE floats next_momentum(floats momentum, floats gradient) {
    floats mean = 0.9f * momentum;
    multiply_add(mean, (floats)0.1f, gradient);
    return magnitude(mean) < 1e-12f ? (floats)0.0f : mean;
}

// Returns the factor from momentum to step.
INLINE floats next_normaliser(const Pass *p, global float *mean_square, floats square) {
    floats mean = 0.99f * READ(mean_square, 0);
    multiply_add(mean, (floats)0.01f, square);
    return -p->correction * inverse_root(WRITE(mean_square, 0) = mean);
}

// The step, at rate 1, of LANES parameters in an array of `size`, which its moments follow.
INLINE floats adam(const Pass *p, global float *parameter, uint size, floats gradient) {
    const floats momentum = WRITE(parameter, size) = next_momentum(READ(parameter, size), gradient);
    return momentum * next_normaliser(p, parameter + 2 * size, horner(gradient, gradient, TINY_SQUARE));
}

INLINE floats moved(floats value, floats rate, floats direction) {
    multiply_add(value, rate, direction);
    return value;
}

INLINE floats followed(const Pass *p, floats mean, floats value) {
    return moved(mean, p->pace, value - mean);
}

// LANES parameters after a step along the sum of the shards' gradients.
INLINE floats stepped(const Pass *p, global float *own, global const float *gradients, uint size,
                      float rate) {
    floats gradient = 0.0f;
    AHEAD for (uint shard = 0; shard * SHARD < F.batch; shard++)
        gradient += READ(gradients, shard * size);
    return moved(READ(own, 0), rate, adam(p, own, size, gradient));
}

INLINE void update_prototypes(const Pass *p, uint at) {
    const uint size = rounded_up(F.views * F.per_view * F.rank, BLOCK);
    floats place = stepped(p, AT(prototypes) + at, AT(prototype_gradients) + at, size, F.prototype_rate);
    if (F.corridor != 0.0f) {
        const uints number = at + LANE_NUMBERS;
        const floats outside = number / F.rank % F.per_view < INDICES(class_starts)[1]
                                   ? lesser(place, (floats)-F.corridor)
                                   : greater(place, (floats)F.corridor);
        place = number % F.rank == 0 ? outside : place;
    }
    WRITE(AT(prototypes), at) = place;
    WRITE(RESULT(mean_prototypes), at) = followed(p, READ(RESULT(mean_prototypes), at), place);
}

INLINE void update_biases(const Pass *p, uint at) {
    const uint size = rounded_up(F.classes, BLOCK);
    const floats bias = stepped(p, AT(biases) + at, AT(bias_gradients) + at, size, F.bias_rate);
    WRITE(AT(biases), at) = bias;
    WRITE(RESULT(mean_biases), at) = followed(p, READ(RESULT(mean_biases), at), bias);
}

// A pass over an input's slots loads a run of them before it stores any, or a GPU would wait for
// each in turn. Loads past the last slot repeat it.
#define RUN (LANES == 16 ? 1 : 8)
#define EACH_RUN ROLLED for (size_t run = 0; run < count; run += RUN)
#define LOAD_RUN(Type, name, value) \
    Type name[RUN]; \
    EACH(i, RUN) { const size_t slot = SLOT(RUN > 1 ? lesser(run + i, count - 1) : run); name[i] = value; }
#define IN_RUN EACH(i, RUN) if (RUN == 1 || run + i < count)
#define OF(array) READ(array, slot * BLOCK)

// LANES columns of an input's part of the table. Its increments share one mean square, so rare
// labels move slowly, and a curve takes its broad shape before its details.
INLINE void update_input(const Pass *p, uint input, uint column) {
    const size_t start = INDICES(input_starts)[input], count = INDICES(input_starts)[input + 1] - start;
    const size_t own = input * F.width + column, first = IN_TABLE(column) + start * BLOCK;
    global int *bins = BINS(column) + start * BLOCK;
    global float *table = AT(table) + first;
    global float *increments = AT(increments) + first, *moments = AT(increment_moments) + first;
    global float *means = RESULT(mean_table) + first;
    global const float *ramps = GIVEN(ramps) + start, *frequencies = GIVEN(frequencies) + start;
    const ints is_additive = column + LANE_NUMBERS >= F.views * F.rank;
    const floats decay = is_additive ? (floats)F.additive_decay : (floats)F.decay;
    const bool is_curve = input < F.curves;
    const float knots = count, unit = F.unit;
    const floats root = inverse_root(knots);
    const floats carry = is_curve ? 1.0f : 0.0f, rise = is_curve ? root : (floats)1.0f;

    floats scale = READ(AT(scales), own), total = 0.0f, scale_gradient = 0.0f;
    AHEAD for (size_t slot = 0; slot < count; slot++) {
        const floats gradient = to_floats(INTS(bins, slot * BLOCK));
        total += gradient;
        multiply_add(scale_gradient, gradient, OF(table));
    }
    scale_gradient = moved(F.sparsity * scale, unit, scale_gradient);

#define SLOT(number) (count - 1 - (number))
    floats slope_gradient = decay * READ(AT(slopes), own), later = 0.0f, squares = TINY_SQUARE;
    const floats worth = scale * unit;
    EACH_RUN {
        LOAD_RUN(floats, gradients, worth * moved(to_floats(INTS(bins, slot * BLOCK)), frequencies[slot], -total))
        LOAD_RUN(float, ramp, ramps[slot])
        LOAD_RUN(floats, increment, OF(increments))
        LOAD_RUN(floats, momentum, OF(moments))
        IN_RUN {
            multiply_add(slope_gradient, (floats)ramp[i], gradients[i]);
            later = moved(gradients[i], carry, later);
            const floats gradient = moved(later * rise, decay, increment[i]);
            multiply_add(squares, gradient, gradient);
            WRITE(moments, SLOT(run + i) * BLOCK) = next_momentum(momentum[i], gradient);
        }
    }
#undef SLOT

    const uint size = F.inputs * F.width;
    const floats growth = F.scale_rate * adam(p, AT(scales) + own, size, scale_gradient);
    multiply_add(scale, scale, clamped(growth, (floats)-0.5f, (floats)0.5f));
    scale = clamped(scale, (floats)1e-4f, (floats)32.0f);
    floats slope = moved(READ(AT(slopes), own), F.slope_rate,
                         adam(p, AT(slopes) + own, size, slope_gradient));
    const float direction = GIVEN(directions)[input];
    ints is_corridor = 0;
    if (F.corridor != 0.0f) is_corridor = !is_additive && (column + LANE_NUMBERS) % F.rank == 0;
    floats sign = column + LANE_NUMBERS == F.views * F.rank ? (floats)-direction : (floats)direction;
    sign = is_additive || is_corridor ? sign : (floats)0.0f;
    if (direction != 0.0f) slope = sign * greater(sign * slope, (floats)0.0f);
    WRITE(AT(slopes), own) = slope;
    const floats rate = (is_curve ? F.curve_rate : F.label_rate) *
                        next_normaliser(p, AT(increment_squares) + own, squares * root * root);

#define SLOT(number) (number)
    floats earlier = 0.0f, mean = 0.0f;
    float earlier_ramp = ramps[0];
    EACH_RUN {
        LOAD_RUN(floats, increment, moved(OF(increments), rate, OF(moments)))
        LOAD_RUN(float, ramp, ramps[slot])
        LOAD_RUN(float, frequency, frequencies[slot])
        IN_RUN {
            if (direction != 0.0f) {
                const floats least = sign * slope * (earlier_ramp - ramp[i]) * knots * root;
                increment[i] = sign * greater(sign * increment[i], least);
            }
            WRITE(increments, (run + i) * BLOCK) = increment[i];
            earlier = moved(rise * increment[i], carry, earlier), earlier_ramp = ramp[i];
            const floats shape = WRITE(table, (run + i) * BLOCK) = moved(earlier, ramp[i], slope);
            multiply_add(mean, (floats)frequency[i], shape);
        }
    }
    if (direction != 0.0f) {
        const floats reach = greater(sign * (READ(table, (count - 1) * BLOCK) - mean),
                                     sign * (mean - READ(table, 0)));
        const floats most = F.lane * reciprocal(greater(reach, (floats)1e-3f));
        scale = is_corridor ? lesser(scale, most) : scale;
    }
    WRITE(AT(scales), own) = scale;
    if (direction == 0.0f) scale = is_corridor ? (floats)0.0f : scale;
    EACH_RUN {
        LOAD_RUN(floats, entry, scale * (OF(table) - mean))
        LOAD_RUN(floats, before, OF(means))
        IN_RUN {
            WRITE(table, (run + i) * BLOCK) = entry[i];
            WRITE(means, (run + i) * BLOCK) = followed(p, before[i], entry[i]);
            INTS(bins, (run + i) * BLOCK) = 0;
        }
    }
}
