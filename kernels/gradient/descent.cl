// Gradient steps on the centroids and the map, from batches of rows.
//
//   points[i * span + d]     the batch's rows for i < batch, then the centroids, before the map
//   mapped[i * width + r]    the same after it, and `slopes`: the gradient with respect to that
//   map[d * width + r]       = scales[d] * mix[d * width + r]
//
// `span` and `width` are the numbers of inputs and of mapped coordinates, padded with zeros to
// multiples of 16. A step is draw_batch, a product, find_nearest, find_pulls, find_slopes, two
// products that carry the slopes back through the map, and take_step.
#include "gradient/odds.cl"
#include "common/random.cl"

// One work-item copies LANES inputs of one row, and adds triangular noise of half-width `noise[d]`.
kernel IN_GROUPS void draw_batch(const uint batch, const uint span, const uint seed_low,
                                 const uint seed_high, global const float *restrict inputs,
                                 global const uint *restrict input_classes,
                                 global const uint *restrict order,
                                 global const float *restrict noise, global float *restrict points,
                                 global uint *restrict row_classes, const uint step) {
    const uint i = get_global_id(0) / (span / LANES), d = get_global_id(0) % (span / LANES) * LANES;
    if (i >= batch) return;
    const uint row = order[step * batch + i];
    floats first, second, value = READ(inputs, row * span + d);
    draw_pair(seed_low, seed_high, step, d + LANE_NUMBERS, i, &first, &second);
    multiply_add(value, READ(noise, d), first - second);
    WRITE(points, i * span + d) = value;
    if (d == 0) row_classes[i] = input_classes[row];
}

// One work-item handles LANES coordinates of one row, or of one run of a class's centroids.
// `runs` holds (class, first centroid, end): whole classes on a CPU, single centroids on a GPU.
kernel IN_GROUPS void find_slopes(const uint batch, const uint classes, const uint width,
                                  const uint run_count, global const uint *restrict runs,
                                  global const float *restrict mapped,
                                  global const uint *restrict choices,
                                  global const float *restrict pulls,
                                  global float *restrict slopes) {
    const uint i = get_global_id(0) / (width / LANES),
               r = get_global_id(0) % (width / LANES) * LANES;
    if (i < run_count) {
        const uint group = runs[3 * i], first = runs[3 * i + 1], end = runs[3 * i + 2];
        for (uint k = first; k < end; k++) WRITE(slopes, (batch + k) * width + r) = 0.0f;
        for (uint row = 0; row < batch; row++) {
            const uint k = choices[group * batch + row], at = (batch + k) * width + r;
            const float pull = pulls[group * batch + row];
            if (pull == 0 || k < first || k >= end) continue;
            floats slope = READ(slopes, at);
            multiply_add(slope, (floats)pull, READ(mapped, at) - READ(mapped, row * width + r));
            WRITE(slopes, at) = slope;
        }
    } else if (i - run_count < batch) {
        const uint row = i - run_count;
        floats slope = 0.0f;
        for (uint group = 0; group < classes; group++) {
            const uint at = (batch + choices[group * batch + row]) * width + r;
            multiply_add(slope, (floats)pulls[group * batch + row],
                         READ(mapped, row * width + r) - READ(mapped, at));
        }
        WRITE(slopes, row * width + r) = slope;
    }
}

typedef struct {
    float centroid_rate, mix_rate, scale_rate;  // Adam's step sizes, corrected for its start
    float mix_shrinkage, scale_shrinkage;       // pulls back to where the map began
} Step;

#define ROW16(buffer, start) ((global float16 *)((buffer) + (start)))

// Adam's averages. A whole row of parameters shares one mean square, which keeps the direction of
// its gradient. Returns the factor from momentum to step.
INLINE float normaliser(global float *mean_square, float square) {
    float mean = 0.98f * *mean_square;
    multiply_add(mean, 0.02f, square + 1e-12f);
    *mean_square = mean;
    return inverse_root(mean);
}

INLINE void take_in(global float16 *momentum, float16 gradient, float16 *squares) {
    float16 mean = 0.9f * *momentum;
    multiply_add(mean, (float16)0.1f, gradient);
    *momentum = mean;
    multiply_add(*squares, gradient, gradient);
}

// One work-item moves one centroid, or one input's row of the map.
// `scales` holds (scale, its logarithm, momentum, mean square) for each input.
kernel IN_GROUPS void take_step(const uint batch, const uint centroids, const uint inputs,
                                const uint span, const uint width,
                                global const Step *restrict steps, global const float *restrict box,
                                global float *restrict points,
                                global float *restrict centroid_slopes,
                                global float *restrict centroid_momenta, global float *restrict mix,
                                global float *restrict first_mix, global float *restrict map_slopes,
                                global float *restrict mix_momenta, global float *restrict scales,
                                global float *restrict mean_squares, global float *restrict map,
                                global float *restrict turned_map, const uint step_number) {
    const Step step = steps[step_number];
    const uint item = get_global_id(0);
    float16 squares = 0.0f;
    if (item < centroids) {
        global float16 *centroid = ROW16(points, (batch + item) * span),
                       *momenta = ROW16(centroid_momenta, item * span);
        for (uint at = 0; at < span / 16; at++)
            take_in(momenta + at, ROW16(centroid_slopes, item * span)[at], &squares);
        const float rate = step.centroid_rate * normaliser(mean_squares + item, sum16(squares));
        for (uint at = 0; at < span / 16; at++) {
            float16 value = centroid[at];
            multiply_add(value, (float16)-rate, momenta[at]);
            value = greater(value, ((global const float16 *)box)[at]);
            centroid[at] = lesser(value, ((global const float16 *)(box + span))[at]);
        }
    } else if (item - centroids < inputs) {
        const uint d = item - centroids;
        global float16 *row = ROW16(mix, d * width), *momenta = ROW16(mix_momenta, d * width);
        global float *scale = scales + 4 * d;
        float16 stretch = 0.0f;
        for (uint at = 0; at < width / 16; at++) {
            float16 gradient = scale[0] * ROW16(map_slopes, d * width)[at];
            multiply_add(stretch, gradient, row[at]);
            multiply_add(gradient, (float16)step.mix_shrinkage,
                         row[at] - ROW16(first_mix, d * width)[at]);
            take_in(momenta + at, gradient, &squares);
        }

        float gradient = sum16(stretch), momentum = 0.9f * scale[2];
        multiply_add(gradient, step.scale_shrinkage, scale[1]);
        multiply_add(momentum, 0.1f, gradient);
        const float change = clamp(
            -step.scale_rate * momentum * normaliser(scale + 3, gradient * gradient), -0.5f, 0.5f);
        float growth = 1.0f + change;  // exp(change), near enough
        multiply_add(growth, 0.5f * change, change);
        scale[0] *= growth, scale[1] += change, scale[2] = momentum;

        const float rate = step.mix_rate * normaliser(mean_squares + item, sum16(squares));
        for (uint at = 0; at < width / 16; at++) {
            float16 value = row[at];
            multiply_add(value, (float16)-rate, momenta[at]);
            row[at] = value;
            ROW16(map, d * width)[at] = scale[0] * value;
        }
        for (uint r = 0; r < width; r++) turned_map[r * span + d] = map[d * width + r];
    }
}
