// Placing and moving particles. One work-item handles one centroid of LANES particles, and leaves
// that centroid's scoring terms ready for the fitness kernel.
//
// `owners` lists (swarm, centroid) for every centroid of the batch.
#include "layout.cl"
#include "random.cl"

typedef struct {
    float inertia, cognitive, social;
    float velocity_min, velocity_max, position_min, position_max;
} Motion;

INLINE floats confine(floats value, float low, float high) {
    value = greater(value, (floats)low);
    return lesser(value, (floats)high);
}

INLINE floats between(float low, float high, floats share) {
    floats value = low;
    multiply_add(value, (floats)(high - low), share);
    return value;
}

// Stores one attribute's term, and adds its part of |c|^2 to `norm`.
INLINE void store_term(global float *terms, uint at, floats position, float centre, floats *norm) {
    const floats centred = position - centre;
    WRITE(terms, at) = -2.0f * centred;
    multiply_add(*norm, centred, centred);
}

// Step 0. Velocities are random, and so is each position whose entry in `starts` is NaN.
kernel IN_GROUPS void place(const Motion motion, const uint slots, const uint owner_count,
                            global const uint2 *restrict owners,
                            global const Swarm *restrict swarms,
                            global const float *restrict centres, global float *restrict position,
                            global float *restrict velocity, global float *restrict terms,
                            global const float *restrict starts) {
    const uint owner = get_global_id(0) / (slots / LANES);
    if (owner >= owner_count) return;
    const uint particle = get_global_id(0) % (slots / LANES) * LANES, centroid = owners[owner].y;
    const Swarm swarm = swarms[owners[owner].x];
    const uint norm_at = state_index(swarm, particle) + centroid * (swarm.attributes + 1) * BLOCK;

    floats norm = 0.0f;
    for (uint d = 0; d < swarm.attributes; d++) {
        const uint at = norm_at + (d + 1) * BLOCK, dimension = centroid * swarm.attributes + d;
        floats first, second;
        draw_pair(swarm.seed_low, swarm.seed_high, 0, particle + LANE_NUMBERS, dimension, &first,
                  &second);
        const float start = starts[swarm.first_value + dimension];
        const floats here =
            isnan(start) ? between(motion.position_min, motion.position_max, first) : (floats)start;
        WRITE(position, at) = here;
        WRITE(velocity, at) = between(motion.velocity_min, motion.velocity_max, second);
        store_term(terms, at, here, centres[swarm.first_centre + d], &norm);
    }
    WRITE(terms, norm_at) = norm;
}

// Steps from 1. `guides` holds the state_index of the best particle in each neighbourhood.
kernel IN_GROUPS void move(const Motion motion, const uint slots, const uint owner_count,
                           global const uint2 *restrict owners, global const Swarm *restrict swarms,
                           global const float *restrict centres, global float *restrict position,
                           global float *restrict velocity, global float *restrict terms,
                           global const float *restrict best, global const uint *restrict guides,
                           const uint step) {
    const uint owner = get_global_id(0) / (slots / LANES);
    if (owner >= owner_count) return;
    const uint particle = get_global_id(0) % (slots / LANES) * LANES, centroid = owners[owner].y;
    const Swarm swarm = swarms[owners[owner].x];
    const uint centroid_at = centroid * (swarm.attributes + 1) * BLOCK;
    const uint norm_at = state_index(swarm, particle) + centroid_at;
    const uints guide = *(global const uints *)(guides + owners[owner].x * slots + particle);

    floats norm = 0.0f;
    for (uint d = 0; d < swarm.attributes; d++) {
        const uint at = norm_at + (d + 1) * BLOCK, dimension = centroid * swarm.attributes + d;
        floats first, second;
        draw_pair(swarm.seed_low, swarm.seed_high, step, particle + LANE_NUMBERS, dimension, &first,
                  &second);
        const floats here = READ(position, at);
        const floats own_best = READ(best, at);
        const floats guide_best = gather(best + centroid_at + (d + 1) * BLOCK, guide);

        floats speed = motion.inertia * READ(velocity, at);
        multiply_add(speed, motion.cognitive * first, own_best - here);
        multiply_add(speed, motion.social * second, guide_best - here);
        speed = confine(speed, motion.velocity_min, motion.velocity_max);
        const floats there = confine(here + speed, motion.position_min, motion.position_max);

        WRITE(velocity, at) = speed;
        WRITE(position, at) = there;
        store_term(terms, at, there, centres[swarm.first_centre + d], &norm);
    }
    WRITE(terms, norm_at) = norm;
}
