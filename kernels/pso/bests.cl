// Personal and neighbourhood bests. One group handles one swarm.
// Fewer errors win; between equals, the older personal best and the lower particle number.
#include "pso/layout.cl"

INLINE uint better(global const uint *errors, uint a, uint b) {
    return errors[a] < errors[b] || (errors[a] == errors[b] && a < b) ? a : b;
}

// Whom a particle follows: the best of it and its two neighbours if it is on the ring, and
// otherwise the global best.
INLINE uint neighbour_of(global const uint *errors, uint particle, uint ring_size,
                         uint global_best) {
    if (particle >= ring_size) return global_best;
    const uint left = (particle == 0 ? ring_size : particle) - 1;
    const uint right = particle + 1 == ring_size ? 0 : particle + 1;
    return better(errors, better(errors, left, right), particle);
}

// A particle's best position, without the unused lines. The work-items of a group share this out.
INLINE void copy_out(const Swarm swarm, global const float *best, uint particle,
                     global float *global_bests) {
    for (uint value = get_local_id(0); value < swarm.centroids * swarm.attributes; value += GROUP) {
        const uint line = value + value / swarm.attributes + 1;
        global_bests[swarm.first_value + value] = best[state_index(swarm, particle) + line * BLOCK];
    }
}

// The best particle of the swarm. Every work-item of the group must call it.
INLINE uint find_global_best(global const uint *errors, uint particles, local uint *candidates) {
    const uint item = get_local_id(0);
    uint global_best = 0;
    for (uint particle = item; particle < particles; particle += GROUP)
        global_best = better(errors, global_best, particle);
    candidates[item] = global_best;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint half_size = GROUP / 2; half_size > 0; half_size /= 2) {
        if (item < half_size)
            candidates[item] = better(errors, candidates[item], candidates[item + half_size]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return candidates[0];
}

// Takes in the errors just counted, and clears them for the next count.
kernel IN_GROUPS void update_bests(const uint particles, const uint slots, const uint ring_size,
                                   global const Swarm *restrict swarms,
                                   global const float *restrict position,
                                   global float *restrict best, global uint *restrict errors,
                                   global uint *best_errors, global uint *restrict neighbours) {
    local uint candidates[GROUP];
    const Swarm swarm = swarms[get_group_id(0)];
    const uint first_slot = get_group_id(0) * slots;
    global uint *own_errors = best_errors + first_slot;

    for (uint particle = get_local_id(0); particle < slots; particle += GROUP) {
        if (errors[first_slot + particle] < own_errors[particle]) {
            own_errors[particle] = errors[first_slot + particle];
            uint at = state_index(swarm, particle);
            for (uint centroid = 0; centroid < swarm.centroids; centroid++) {
                at += BLOCK;
                for (uint d = 0; d < swarm.attributes; d++, at += BLOCK) best[at] = position[at];
            }
        }
        errors[first_slot + particle] = 0;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    const uint global_best = find_global_best(own_errors, ring_size ? 0 : particles, candidates);
    for (uint particle = get_local_id(0); particle < slots; particle += GROUP) {
        const uint neighbour = neighbour_of(own_errors, particle, ring_size, global_best);
        neighbours[first_slot + particle] = state_index(swarm, neighbour);
    }
}

// Copies out each swarm's best position and its errors.
kernel IN_GROUPS void read_global_bests(const uint particles, const uint slots,
                                        global const Swarm *restrict swarms,
                                        global const float *restrict best,
                                        global const uint *restrict best_errors,
                                        global float *restrict global_bests,
                                        global uint *restrict global_errors) {
    local uint candidates[GROUP];
    const Swarm swarm = swarms[get_group_id(0)];
    global const uint *own_errors = best_errors + get_group_id(0) * slots;
    const uint global_best = find_global_best(own_errors, particles, candidates);
    copy_out(swarm, best, global_best, global_bests);
    if (get_local_id(0) == 0) global_errors[get_group_id(0)] = own_errors[global_best];
}
