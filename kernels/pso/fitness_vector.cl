// Weighted errors of every particle, in the shape for CPUs.
//
// A work-item takes up to TASK_PARTICLES through a run of tiles. Its innermost loop is that of
// a matrix product: the scores of TILE_PARTICLES particles on a tile stay in registers, while each
// line of the tile is loaded once and each coefficient is broadcast. A row is an error unless a
// centroid of its own class is strictly the nearest.
//
// The lanes of a vector are rows, so any particles can go together. That makes early abandoning
// (see pruning.cl) free: a hopeless particle just leaves a list.
#include "pso/layout.cl"

#ifndef TILE_PARTICLES
#define TILE_PARTICLES 4  // particles that one work-item scores at once
#endif

#define VECTORS (TILE_ROWS / 16)
#define SCORES (TILE_PARTICLES * VECTORS)  // score n is of particle n / VECTORS
#define EACH_SCORE UNROLLED for (uint n = 0; n < SCORES; n++)
#define EACH_PARTICLE UNROLLED for (uint p = 0; p < TILE_PARTICLES; p++)

typedef struct {
    global const float *points;
    global const uint *weights, *classes, *class_starts;
} Rows;

// The particles in hand, each by its line 0 of centroid 0.
typedef struct {
    global const float *of[TILE_PARTICLES];
} Coefficients;

INLINE void score(float16 *scores, const Swarm swarm, const Coefficients coefficients,
                  global const float16 *values, uint centroid) {
    size_t at = centroid_offset(swarm, centroid);
    global const float16 *end = values + swarm.attributes * VECTORS;
    EACH_SCORE scores[n] = coefficients.of[n / VECTORS][at];
    ROLLED do {
        at += BLOCK;
        EACH_SCORE multiply_add(scores[n], (float16)coefficients.of[n / VECTORS][at],
                                values[n % VECTORS]);
        values += VECTORS;
    } while (values != end);
}

// Lowers `nearest` to the scores of the centroids from `first` up to `end`.
INLINE void take_minima(float16 *nearest, const Swarm swarm, const Coefficients coefficients,
                        global const float16 *values, uint first, uint end) {
    for (uint centroid = first; centroid < end; centroid++) {
        float16 scores[SCORES];
        score(scores, swarm, coefficients, values, centroid);
        EACH_SCORE nearest[n] = lesser(scores[n], nearest[n]);
    }
}

// The rows of another class than `expected` get their sign turned.
INLINE float16 signed_by(float16 scores, uint16 classes, uint expected) {
    return as_float16(as_int16(scores) ^ ((classes != expected) & INT_MIN));
}

// Adds to `wrong` the weights of the rows that each particle gets wrong on one of a task's tiles.
INLINE void count_tile(uint16 *wrong, const Swarm swarm, const Task task, const Rows rows,
                       const Coefficients coefficients, uint tile) {
    global const float16 *values = (global const float16 *)(
        rows.points + task.first_point + tile * swarm.attributes * TILE_ROWS);
    const uint first_row = (task.first_tile + tile) * TILE_ROWS;
    global const uint16 *weights = (global const uint16 *)(rows.weights + first_row);
    global const uint16 *classes = (global const uint16 *)(rows.classes + first_row);
    if (swarm.centroids == 2) {  // the sign of one score decides, without leaving registers
        float16 scores[SCORES];
        score(scores, swarm, coefficients, values, 1);
        EACH_SCORE wrong[n / VECTORS] += weights[n % VECTORS] &
            as_uint16(signed_by(scores[n], classes[n % VECTORS], 1) >= 0.0f);
        return;
    }
    const uint class = rows.classes[first_row];
    global const uint *own = rows.class_starts + swarm.first_class + class;
    float16 nearest_own[SCORES], nearest_other[SCORES];
    if (class == 0) {
        EACH_SCORE nearest_own[n] = 0.0f;
        take_minima(nearest_own, swarm, coefficients, values, 1, own[1]);
        score(nearest_other, swarm, coefficients, values, own[1]);
    } else {
        score(nearest_own, swarm, coefficients, values, own[0]);
        take_minima(nearest_own, swarm, coefficients, values, own[0] + 1, own[1]);
        EACH_SCORE nearest_other[n] = 0.0f;
        take_minima(nearest_other, swarm, coefficients, values, 1, own[0]);
    }
    take_minima(nearest_other, swarm, coefficients, values, own[1] + (class == 0), swarm.centroids);
    // Where a tile has both of two classes, own and other are the reverse for some of its rows.
    EACH_SCORE wrong[n / VECTORS] += weights[n % VECTORS] &
        as_uint16(signed_by(nearest_own[n], classes[n % VECTORS], class) >=
                  signed_by(nearest_other[n], classes[n % VECTORS], class));
}

// Oclgrind takes the halves of a vector for uninitialised, so this goes by an array.
INLINE uint sum_of(uint16 numbers) {
    uint lanes[16] ALIGNED, sum = 0;
    *(uint16 *)lanes = numbers;
    UNROLLED for (uint lane = 0; lane < 16; lane++) sum += lanes[lane];
    return sum;
}

// Counts the errors of some particles, whose blocks begin at `blocks`, until they reach `bounds`.
// Returns how many stay below, and lists those in `active`.
INLINE uint count_task(uint *errors, uint *active, const uint *bounds, uint particles,
                       const Swarm swarm, const Task task, const Rows rows,
                       global const float *blocks) {
    uint count = 0;
    ROLLED for (uint particle = 0; particle < particles; particle++) {
        errors[particle] = 0, active[count] = particle;
        count += bounds[particle] > 0;
    }
    // A look at the bounds costs as much as a few lines, and most particles leave early or never.
    const uint least_run = 1 + 24 / lines_per_particle(swarm);
    for (uint tile = 0, end; tile < task.tiles && count; tile = end) {
        end = min(task.tiles, tile + least_run + min(tile / 4, 16 * least_run));
        uint kept = 0;
        for (uint first = 0; first < count; first += TILE_PARTICLES) {
            Coefficients coefficients;
            uint16 wrong[TILE_PARTICLES];
            EACH_PARTICLE {
                const uint particle = active[min(first + p, count - 1)];
                coefficients.of[p] = blocks + place_in_swarm(swarm, particle), wrong[p] = 0;
            }
            for (uint next = tile; next < end; next++)
                count_tile(wrong, swarm, task, rows, coefficients, next);
            EACH_PARTICLE if (first + p < count) {
                const uint particle = active[kept] = active[first + p];
                errors[particle] += sum_of(wrong[p]);
                kept += errors[particle] < bounds[particle];
            }
        }
        count = kept;
    }
    return count;
}

// Other tasks count the same particles on other rows. It only saves time to see their counts.
kernel IN_GROUPS void count_errors(
    const uint slots, global const Task *restrict tasks, global const Swarm *restrict swarms,
    global const uint *restrict class_starts, global const float *restrict coefficients,
    global uint *errors, global const uint *restrict best_errors, const uint task_particles,
    global const float *restrict points, global const uint *restrict weights,
    global const uint *restrict classes, const uint first_task) {
    const Task task = tasks[first_task + get_global_id(0)];
    const Swarm swarm = swarms[task.swarm];
    const Rows rows = {points, weights, classes, class_starts};
    const uint particles = min(task_particles, slots - task.first_slot);
    errors += task.swarm * slots + task.first_slot;
    best_errors += task.swarm * slots + task.first_slot;

    uint found[TASK_PARTICLES], active[TASK_PARTICLES], bounds[TASK_PARTICLES];
    for (uint p = 0; p < particles; p++) {
        const uint so_far = atomic_add(errors + p, 0);
        bounds[p] = best_errors[p] - min(so_far, best_errors[p]);
    }
    count_task(found, active, bounds, particles, swarm, task, rows,
               coefficients + state_index(swarm, task.first_slot));
    for (uint p = 0; p < particles; p++)
        if (found[p]) atomic_add(errors + p, found[p]);
}
