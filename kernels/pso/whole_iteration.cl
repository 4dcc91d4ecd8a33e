// A whole iteration in one launch, for few rows on a CPU, where launches cost as much as the work.
//
// A work-item takes one block of particles through every phase, on all of its swarm's rows. Its
// neighbours read its bests meanwhile, so it writes the new ones to a second pair of buffers.
#include "pso/bests.cl"
#include "pso/fitness_vector.cl"
#include "pso/move.cl"
#include "pso/terms.cl"

kernel IN_GROUPS void iterate(
    const uint particles, const uint slots, const uint ring_size, const Motion motion,
    global const Task *restrict tasks, global const Swarm *restrict swarms,
    global const uint *restrict class_starts, global const float *restrict centres,
    global const float *restrict points, global const uint *restrict weights,
    global const uint *restrict tile_classes, global float *restrict position,
    global float *restrict velocity, global float *restrict terms,
    global const float *restrict best, global const uint *restrict best_errors,
    global float *restrict next_best, global uint *restrict next_best_errors, const uint step) {
    local uint leaders[GROUP];
    const Task task = tasks[get_global_id(0)];
    const Swarm swarm = swarms[task.swarm];
    const uint block_at = state_index(swarm, task.first_slot);
    global const uint *own_errors = best_errors + task.swarm * slots;

    const uint leader = find_leader(own_errors, ring_size ? 0 : particles, leaders);
    uint guides[BLOCK] ALIGNED;
    for (uint lane = 0; lane < BLOCK; lane++)
        guides[lane] = guide_index(swarm, own_errors, task.first_slot + lane, ring_size, leader);
    for (uint centroid = 0; centroid < swarm.centroids; centroid++) {
        if (step)
            move_centroid(swarm, motion, step, task.first_slot, centroid, *(uint16 *)guides,
                          position, velocity, best);
        if (centroid)
            make_centroid_terms(swarm, task.first_slot, centroid, centres, position, terms);
    }

    const uint16 errors =
        count_block(swarm, task, terms + block_at, class_starts, points, weights, tile_classes);
    const uint16 record = *(global const uint16 *)(own_errors + task.first_slot);
    *(global uint16 *)(next_best_errors + task.swarm * slots + task.first_slot) =
        lesser(errors, record);
    for (uint centroid = 0, at = block_at; centroid < swarm.centroids; centroid++) {
        at += BLOCK;
        for (uint d = 0; d < swarm.attributes; d++, at += BLOCK)
            WRITE(next_best, at) = errors < record ? READ(position, at) : READ(best, at);
    }
}
