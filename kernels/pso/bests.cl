// Personal and neighbourhood bests. One group handles one swarm.
// Fewer errors win; between equals, the older personal best and the lower particle number.
#include "pso/layout.cl"

INLINE uint better(global const uint *errors, uint a, uint b) {
    return errors[a] < errors[b] || (errors[a] == errors[b] && a < b) ? a : b;
}

// The state_index of whom a particle follows: the best of it and its two neighbours if it is on
// the ring, and otherwise the leader.
INLINE uint guide_index(const Swarm swarm, global const uint *errors, uint particle, uint ring_size,
                        uint leader) {
    uint guide = leader;
    if (particle < ring_size) {
        const uint left = (particle == 0 ? ring_size : particle) - 1;
        const uint right = particle + 1 == ring_size ? 0 : particle + 1;
        guide = better(errors, better(errors, left, right), particle);
    }
    return state_index(swarm, guide);
}

// The best particle of the swarm. Every work-item of the group must call it.
INLINE uint find_leader(global const uint *errors, uint particles, local uint *leaders) {
    const uint item = get_local_id(0);
    uint leader = 0;
    for (uint particle = item; particle < particles; particle += GROUP)
        leader = better(errors, leader, particle);
    leaders[item] = leader;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint half_size = GROUP / 2; half_size > 0; half_size /= 2) {
        if (item < half_size)
            leaders[item] = better(errors, leaders[item], leaders[item + half_size]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return leaders[0];
}

// Takes in the errors just counted, and clears them for the next count.
kernel IN_GROUPS void update_bests(const uint particles, const uint slots, const uint ring_size,
                                   global const Swarm *restrict swarms,
                                   global const float *restrict position,
                                   global float *restrict best, global uint *restrict errors,
                                   global uint *best_errors, global uint *restrict guides) {
    local uint leaders[GROUP];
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

    const uint leader = find_leader(own_errors, ring_size ? 0 : particles, leaders);
    for (uint particle = get_local_id(0); particle < slots; particle += GROUP)
        guides[first_slot + particle] = guide_index(swarm, own_errors, particle, ring_size, leader);
}

// Copies out each swarm's best position and its errors.
kernel IN_GROUPS void take_winners(const uint particles, const uint slots,
                                   global const Swarm *restrict swarms,
                                   global const float *restrict best,
                                   global const uint *restrict best_errors,
                                   global float *restrict winners,
                                   global uint *restrict winner_errors) {
    local uint leaders[GROUP];
    const Swarm swarm = swarms[get_group_id(0)];
    global const uint *own_errors = best_errors + get_group_id(0) * slots;
    const uint leader = find_leader(own_errors, particles, leaders);

    for (uint value = get_local_id(0); value < swarm.centroids * swarm.attributes; value += GROUP) {
        const uint line = value + value / swarm.attributes + 1;
        winners[swarm.first_value + value] = best[state_index(swarm, leader) + line * BLOCK];
    }
    if (get_local_id(0) == 0) winner_errors[get_group_id(0)] = own_errors[leader];
}
