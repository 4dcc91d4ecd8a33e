// Adam's step, and the running mean of the parameters, which is the model that a fit returns.
//
// A column of an input's part of the table is scale × (shape - its mean over the training rows).
// For labels, the shape is `increments` itself. For a curve it is slope × ramp, plus the running
// sum of the increments over the root of the number of knots. So decay makes a curve straight.
//
// With monotone curves, each step ends by restoring the rules in opencl/gradient/monotone.py.
#include "gradient/backward.cl"

#define TINY_SQUARE 1e-9f

// Flushed, or a momentum with no gradient would decay into the denormal numbers.
INLINE floats next_momentum(global float *momentum, floats gradient) {
    floats mean = 0.9f * READ(momentum, 0);
    multiply_add(mean, (floats)0.1f, gradient);
    return WRITE(momentum, 0) = magnitude(mean) < 1e-12f ? (floats)0.0f : mean;
}

// Returns the factor from momentum to step.
INLINE floats next_normaliser(const Pass *p, global float *mean_square, floats square) {
    floats mean = 0.99f * READ(mean_square, 0);
    multiply_add(mean, (floats)0.01f, square);
    return -p->correction * inverse_root(WRITE(mean_square, 0) = mean);
}

// The step, at rate 1, of LANES parameters in an array of `size`, which its moments follow.
INLINE floats adam(const Pass *p, global float *parameter, uint size, floats gradient) {
    return next_momentum(parameter + size, gradient) *
           next_normaliser(p, parameter + 2 * size, horner(gradient, gradient, TINY_SQUARE));
}

INLINE floats moved(global float *parameter, floats rate, floats direction) {
    floats value = READ(parameter, 0);
    multiply_add(value, rate, direction);
    return WRITE(parameter, 0) = value;
}

INLINE void follow(const Pass *p, global float *mean, floats value) {
    moved(mean, p->pace, value - READ(mean, 0));
}

INLINE void update_prototypes(const Pass *p, uint at) {
#if LANES == 16
    const floats gradient = READ(AT(prototype_gradient), at);
#else
    const floats gradient = sum16(*(global const float16 *)(AT(prototype_gradient) + at * BLOCK));
#endif
    const uint size = rounded_up(F.views * F.per_view * F.rank, BLOCK);
    global float *own = AT(prototypes) + at;
    floats place = moved(own, F.prototype_rate, adam(p, own, size, gradient));
    if (F.corridor != 0.0f) {
        const uints number = at + LANE_NUMBERS;
        const floats outside = number / F.rank % F.per_view < INDICES(class_starts)[1]
                                   ? lesser(place, (floats)-F.corridor)
                                   : greater(place, (floats)F.corridor);
        WRITE(own, 0) = place = number % F.rank == 0 ? outside : place;
    }
    follow(p, AT(mean_prototypes) + at, place);
}

INLINE void update_biases(const Pass *p, uint first) {
    float sums[LANES] ALIGNED;
    for (uint i = 0; i < LANES; i++) {
        float16 sum = 0.0f;
        for (uint row = 0; row < (first + i < F.classes ? F.batch : 0); row += BLOCK)
            sum += *(global const float16 *)(AT(scores) + IN_BLOCK(row, F.classes, first + i));
        sums[i] = sum16(sum);
    }
    global float *own = AT(biases) + first;
    const floats direction = adam(p, own, rounded_up(F.classes, BLOCK), *(floats *)sums);
    follow(p, AT(mean_biases) + first, moved(own, F.bias_rate, direction));
}

// LANES columns of an input's part of the table. Its increments share one mean square, so rare
// labels move slowly, and a curve takes its broad shape before its details.
INLINE void update_input(const Pass *p, uint input, uint column) {
    const size_t start = INDICES(input_starts)[input], end = INDICES(input_starts)[input + 1];
    const size_t width = F.width, own = input * F.width + column;
    global float *gradients = AT(table_gradient) + column, *table = AT(table) + column;
    global float *increments = AT(increments) + column;
    global const float *ramps = AT(ramps), *frequencies = AT(frequencies);
    const ints is_additive = column + LANE_NUMBERS >= F.views * F.rank;
    const floats decay = is_additive ? (floats)F.additive_decay : (floats)F.decay;
    const bool is_curve = input < F.curves;
    const float knots = end - start;
    const floats root = inverse_root(knots);
    const floats carry = is_curve ? 1.0f : 0.0f, rise = is_curve ? root : (floats)1.0f;

    floats scale = READ(AT(scales), own), total = 0.0f, scale_gradient = F.sparsity * scale;
    for (size_t slot = start; slot < end; slot++) {
        total += READ(gradients, slot * width);
        multiply_add(scale_gradient, READ(gradients, slot * width), READ(table, slot * width));
    }
    floats slope_gradient = decay * READ(AT(slopes), own), later = 0.0f, squares = TINY_SQUARE;
    for (size_t slot = end; slot-- > start;) {
        floats gradient = READ(gradients, slot * width);
        multiply_add(gradient, (floats)frequencies[slot], -total);
        gradient *= scale;
        multiply_add(slope_gradient, (floats)ramps[slot], gradient);
        multiply_add(gradient, carry, later);
        later = gradient, gradient *= rise;
        multiply_add(gradient, decay, READ(increments, slot * width));
        multiply_add(squares, gradient, gradient);
        next_momentum(AT(increment_moments) + slot * width + column, gradient);
    }

    const uint size = F.inputs * F.width;
    const floats growth = F.scale_rate * adam(p, AT(scales) + own, size, scale_gradient);
    multiply_add(scale, scale, clamped(growth, (floats)-0.5f, (floats)0.5f));
    WRITE(AT(scales), own) = scale = clamped(scale, (floats)1e-4f, (floats)32.0f);
    floats slope = moved(AT(slopes) + own, F.slope_rate,
                         adam(p, AT(slopes) + own, size, slope_gradient));
    const float direction = AT(directions)[input];
    ints is_corridor = 0;
    if (F.corridor != 0.0f) is_corridor = !is_additive && (column + LANE_NUMBERS) % F.rank == 0;
    floats sign = column + LANE_NUMBERS == F.views * F.rank ? (floats)-direction : (floats)direction;
    sign = is_additive || is_corridor ? sign : (floats)0.0f;
    if (direction != 0.0f) WRITE(AT(slopes), own) = slope = sign * greater(sign * slope, (floats)0.0f);
    const floats rate = (is_curve ? F.curve_rate : F.label_rate) *
                        next_normaliser(p, AT(increment_squares) + own, squares * root * root);

    floats earlier = 0.0f, mean = 0.0f;
    for (size_t slot = start; slot < end; slot++) {
        const floats momentum = READ(AT(increment_moments), slot * width + column);
        floats increment = moved(increments + slot * width, rate, momentum);
        if (direction != 0.0f) {
            const float fall = ramps[max(slot, start + 1) - 1] - ramps[slot];
            const floats least = sign * slope * fall * knots * root;
            WRITE(increments, slot * width) = increment = sign * greater(sign * increment, least);
        }
        floats shape = rise * increment;
        multiply_add(shape, carry, earlier);
        earlier = shape;
        multiply_add(shape, (floats)ramps[slot], slope);
        multiply_add(mean, (floats)frequencies[slot], shape);
        WRITE(table, slot * width) = shape;
    }
    if (direction != 0.0f) {
        const floats reach = greater(sign * (READ(table, (end - 1) * width) - mean),
                                     sign * (mean - READ(table, start * width)));
        const floats most = F.lane * reciprocal(greater(reach, (floats)1e-3f));
        WRITE(AT(scales), own) = scale = is_corridor ? lesser(scale, most) : scale;
    } else {
        scale = is_corridor ? (floats)0.0f : scale;
    }
    for (size_t slot = start; slot < end; slot++) {
        const floats entry = scale * (READ(table, slot * width) - mean);
        follow(p, AT(mean_table) + slot * width + column, WRITE(table, slot * width) = entry);
        WRITE(gradients, slot * width) = 0.0f;
    }
}
