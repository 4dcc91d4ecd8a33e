/* The paper's baseline: one thread and plain loops, in float32, on a ring. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint64_t random_state = 1;

static float uniform(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state >> 40) * 0x1p-24f;
}

static float clamp(float value, float low, float high) {
    return value < low ? low : value > high ? high : value;
}

static int count_errors(const float *points, const int *classes, int rows, int attributes,
                        const float *centroids, int count) {
    int errors = 0;
    for (int row = 0; row < rows; row++) {
        const float *point = points + (size_t)row * attributes;
        float least = INFINITY;
        int nearest = 0;
        for (int k = 0; k < count; k++) {
            float distance = 0;
            for (int d = 0; d < attributes; d++) {
                const float gap = point[d] - centroids[k * attributes + d];
                distance += gap * gap;
            }
            if (distance < least) least = distance, nearest = k;
        }
        errors += nearest != classes[row];
    }
    return errors;
}

void fit(const float *points, const int *classes, int rows, int attributes, int count,
         int particles, int iterations, float inertia, float pull, float *winner) {
    const size_t size = (size_t)count * attributes, total = size * particles;
    float *position = malloc(3 * total * sizeof(float));
    float *velocity = position + total, *best = velocity + total;
    int *best_errors = malloc(particles * sizeof(int)), leader = 0;
    for (size_t at = 0; at < total; at++) position[at] = uniform(), velocity[at] = 2 * uniform() - 1;

    for (int step = 0; step < iterations; step++) {
        for (int p = 0; step && p < particles; p++) {
            const int left = (p + particles - 1) % particles, right = (p + 1) % particles;
            int guide = best_errors[left] < best_errors[p] ? left : p;
            if (best_errors[right] < best_errors[guide]) guide = right;
            for (size_t d = 0, at = p * size; d < size; d++, at++) {
                const float own = uniform() * (best[at] - position[at]);
                const float social = uniform() * (best[guide * size + d] - position[at]);
                velocity[at] = clamp(inertia * velocity[at] + pull * (own + social), -1, 1);
                position[at] = clamp(position[at] + velocity[at], 0, 1);
            }
        }
        for (int p = 0; p < particles; p++) {
            const int errors =
                count_errors(points, classes, rows, attributes, position + p * size, count);
            if (step && errors >= best_errors[p]) continue;
            best_errors[p] = errors;
            memcpy(best + p * size, position + p * size, size * sizeof(float));
            if (errors < best_errors[leader]) leader = p;
        }
    }
    memcpy(winner, best + leader * size, size * sizeof(float));
    free(position);
    free(best_errors);
}
