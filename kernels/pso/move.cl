// Placing and moving particles.
#include "pso/layout.cl"
#include "common/random.cl"

// Added to every speed, which would otherwise decay into the denormal numbers that some devices
// lack. It is too small to move a particle off 1, and points outward at 0.
#define DRIFT -0x1p-40f

typedef struct {
    float inertia, cognitive, social;
    float velocity_min, velocity_max, position_min, position_max;
} Parameters;

INLINE floats clip(floats value, float low, float high) {
    return clamped(value, (floats)low, (floats)high);
}

INLINE floats lerp(float low, float high, floats draw) {
    floats value = low;
    multiply_add(value, (floats)(high - low), draw * DRAW_UNIT);
    return value;
}

INLINE void open_draws(Stream *stream, const Swarm swarm, uint step, uint particle, uint centroid) {
    open_stream(stream, swarm.seed_low, swarm.seed_high, step, particle + LANE_NUMBERS,
                centroid * swarm.attributes);
}

// Step 0. Velocities are random, and so is each position whose entry in `starts` is NaN.
INLINE void place_centroid(const Swarm swarm, const Parameters params, uint particle, uint centroid,
                           global const float *starts, global float *position,
                           global float *velocity, global float *copy) {
    const uint line_0 = state_index(swarm, particle) + centroid_offset(swarm, centroid);
    Stream stream;
    open_draws(&stream, swarm, 0, particle, centroid);
    for (uint d = 0; d < swarm.attributes; d++) {
        const uint at = line_0 + (d + 1) * BLOCK, dimension = centroid * swarm.attributes + d;
        floats first, second;
        draw_pair(&stream, &first, &second);
        const float start = starts[swarm.first_value + dimension];
        const floats here =
            isnan(start) ? lerp(params.position_min, params.position_max, first) : (floats)start;
        WRITE(position, at) = here;
        WRITE(copy, at) = here;
        WRITE(velocity, at) = lerp(params.velocity_min, params.velocity_max, second);
    }
}

kernel IN_GROUPS void initialise(CENTROID_ARGUMENTS, const Parameters params,
                                 global float *restrict position, global float *restrict velocity,
                                 global float *restrict best, global const float *restrict starts) {
    FIND_CENTROID
    place_centroid(swarm, params, slot, centroid, starts, position, velocity, best);
}

// One dimension of LANES particles. The pointers are at its line.
INLINE void move_line(const Parameters params, Stream *stream, floats own_best,
                      floats neighbour_best, global float *position, global float *velocity) {
    floats first, second;
    draw_pair(stream, &first, &second);
    const floats here = READ(position, 0);
    floats speed = DRIFT;
    multiply_add(speed, (floats)params.inertia, READ(velocity, 0));
    multiply_add(speed, params.cognitive * DRAW_UNIT * first, own_best - here);
    multiply_add(speed, params.social * DRAW_UNIT * second, neighbour_best - here);
    speed = clip(speed, params.velocity_min, params.velocity_max);

    WRITE(velocity, 0) = speed;
    WRITE(position, 0) = clip(here + speed, params.position_min, params.position_max);
}

// Steps from 1. `neighbours` has the state_index of whom each particle follows.
kernel IN_GROUPS void move(CENTROID_ARGUMENTS, const Parameters params,
                           global float *restrict position, global float *restrict velocity,
                           global const float *restrict best,
                           global const uint *restrict neighbours, const uint step) {
    FIND_CENTROID
    const uints neighbour = *(global const uints *)(neighbours + number * slots + slot);
    Stream stream;
    open_draws(&stream, swarm, step, slot, centroid);
    for (uint d = 0; d < swarm.attributes; d++) {
        const uint line = centroid_offset(swarm, centroid) + (d + 1) * BLOCK;
        const uint at = state_index(swarm, slot) + line;
        move_line(params, &stream, READ(best, at), gather(best + line, neighbour),
                  position + at, velocity + at);
    }
}
