// Whole searches in one launch, for few rows on a CPU, where launches cost as much as the work.
//
// A work-item takes one search after another from a queue, and keeps its swarm in scratch buffers
// that stay in the cache. They are laid out as in layout.cl, but `coefficients` is just one task's.
// `followed` holds each particle's copy of its neighbour's best, which seldom changes.
#include "pso/bests.cl"
#include "pso/fitness_vector.cl"
#include "pso/move.cl"
#include "pso/coefficients.cl"

typedef struct {
    global float *position, *velocity, *best, *followed, *coefficients;
    global uint *best_errors, *improved;
} Scratch;

INLINE void copy_particle(const Swarm swarm, global const float *from, uint source,
                          global float *to, uint target) {
    from += state_index(swarm, source), to += state_index(swarm, target);
    for (uint centroid = 0, at = BLOCK; centroid < swarm.centroids; centroid++, at += BLOCK)
        ROLLED for (uint d = 0; d < swarm.attributes; d++, at += BLOCK) to[at] = from[at];
}

// Hands a particle's new best to those that follow it. No other particle changes whom it follows.
INLINE void spread_best(const Swarm swarm, const Scratch own, uint particle, uint particles,
                        uint ring_size, uint global_best) {
    const uint followers = ring_size ? 3 : particle == global_best ? particles : 0;
    uint follower = (particle == 0 ? particles : particle) - 1;
    ROLLED for (uint count = 0; count < followers; count++) {
        if (neighbour_of(own.best_errors, follower, ring_size, global_best) == particle)
            copy_particle(swarm, own.best, particle, own.followed, follower);
        follower = follower + 1 == particles ? 0 : follower + 1;
    }
}

INLINE void advance_block(const Swarm swarm, const Scratch own, const Parameters params, uint step,
                          uint first, global const float *starts) {
    uint at = state_index(swarm, first);
    Stream stream;
    open_draws(&stream, swarm, step, first, 0);
    for (uint centroid = 0; centroid < swarm.centroids; centroid++) {
        at += BLOCK;
        if (step == 0) {
            place_centroid(swarm, params, first, centroid, starts, own.position, own.velocity,
                           own.followed);
            continue;
        }
        for (uint d = 0; d < swarm.attributes; d++, at += BLOCK)
            move_line(params, &stream, READ(own.best, at), READ(own.followed, at),
                      own.position + at, own.velocity + at);
    }
}

kernel IN_GROUPS void search(
    const uint particles, const uint slots, const uint ring_size, const Parameters params,
    const uint iterations, const uint searches, const uint scratch_floats,
    global const Task *restrict tasks, global const Swarm *restrict swarms,
    global const uint *restrict class_starts, global const float *restrict starts,
    global const float *restrict centres, global const float *restrict points,
    global const uint *restrict weights, global const uint *restrict classes,
    global float *scratch, global uint *slot_scratch, global uint *queue,
    global float *restrict global_bests, global uint *restrict global_errors) {
    scratch += 5 * scratch_floats * get_global_id(0);
    slot_scratch += 2 * slots * get_global_id(0);
    const Scratch own = {scratch, scratch + scratch_floats, scratch + 2 * scratch_floats,
                         scratch + 3 * scratch_floats, scratch + 4 * scratch_floats,
                         slot_scratch, slot_scratch + slots};
    const Rows rows = {points, weights, classes, class_starts};

    for (uint number = atomic_inc(queue); number < searches; number = atomic_inc(queue)) {
        const Task task = tasks[number];
        Swarm swarm = swarms[task.swarm];
        swarm.first_line = 0;
        for (uint slot = 0; slot < slots; slot++)
            own.best_errors[slot] = slot < particles ? UINT_MAX : 0;
        for (uint at = 0; at < slots * lines_per_particle(swarm); at += BLOCK)
            WRITE(own.best, at) = 0.0f;  // for the spare slots, which never improve

        uint global_best = 0, last_perfect = 0;
        for (uint step = 0; step < iterations; step++) {
            // A perfect particle can lose only to one with a lower number. Then only those go on,
            // and the last ones of the ring, whose bests can reach them in the steps that are left.
            // No best passes a perfect particle, since that keeps its own.
            const uint rivals = own.best_errors[global_best] ? particles : global_best;
            const uint reach = min(ring_size ? iterations - 1 - step : 0, particles - last_perfect);
            if (rivals == 0) break;

            uint improvements = 0;
            for (uint first = 0; first < particles; first += TASK_PARTICLES) {
                const uint count = min((uint)TASK_PARTICLES, slots - first);
                uint errors[TASK_PARTICLES], active[TASK_PARTICLES], bounds[TASK_PARTICLES] ALIGNED;
                for (uint p = 0; p < count; p += BLOCK) {
                    const uint block = first + p;
                    *(uint16 *)(bounds + p) = 0;
                    if (block >= rivals && block + BLOCK + reach <= particles) continue;
                    *(uint16 *)(bounds + p) = *(global const uint16 *)(own.best_errors + block);
                    advance_block(swarm, own, params, step, block, starts);
                    for (uint centroid = 1; centroid < swarm.centroids; centroid++)
                        centroid_coefficients(swarm, 0, centroid, centres,
                                              own.position + state_index(swarm, block),
                                              own.coefficients + state_index(swarm, p));
                }
                const uint improved =
                    count_task(errors, active, bounds, count, swarm, task, rows, own.coefficients);
                for (uint n = 0; n < improved; n++) {
                    const uint particle = first + active[n];
                    own.best_errors[particle] = errors[active[n]];
                    copy_particle(swarm, own.position, particle, own.best, particle);
                    global_best = better(own.best_errors, global_best, particle);
                    if (!own.best_errors[particle]) last_perfect = max(last_perfect, particle);
                    own.improved[improvements++] = particle;
                }
            }
            for (uint count = 0; count < improvements; count++)
                spread_best(swarm, own, own.improved[count], particles, ring_size, global_best);
        }
        copy_out(swarm, own.best, global_best, global_bests);
        global_errors[task.swarm] = own.best_errors[global_best];
    }
}
