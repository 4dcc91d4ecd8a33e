// A whole iteration in one launch, for few rows on a CPU, where launches cost as much as the work.
//
// A work-item takes one block of particles through every phase, on all of its swarm's rows. Its
// neighbours read its bests meanwhile, so it writes the new ones to a second pair of buffers.
#include "pso/bests.cl"
#include "pso/fitness_vector.cl"
#include "pso/move.cl"
#include "pso/coefficients.cl"

kernel IN_GROUPS void iterate(
    const uint particles, const uint slots, const uint ring_size, const Parameters params,
    global const Task *restrict tasks, global const Swarm *restrict swarms,
    global const uint *restrict class_starts, global const float *restrict centres,
    global const float *restrict points, global const uint *restrict weights,
    global const uint *restrict tile_classes, global float *restrict position,
    global float *restrict velocity, global float *restrict coefficients,
    global const float *restrict best, global const uint *restrict best_errors,
    global float *restrict next_best, global uint *restrict next_best_errors, const uint step) {
    local uint candidates[GROUP];
    const Task task = tasks[get_global_id(0)];
    const Swarm swarm = swarms[task.swarm];
    const uint block_at = state_index(swarm, task.first_slot);
    global const uint *own_errors = best_errors + task.swarm * slots;

    const uint global_best = find_global_best(own_errors, ring_size ? 0 : particles, candidates);
    uint neighbours[BLOCK] ALIGNED;
    for (uint lane = 0; lane < BLOCK; lane++)
        neighbours[lane] =
            neighbour_index(swarm, own_errors, task.first_slot + lane, ring_size, global_best);
    for (uint centroid = 0; centroid < swarm.centroids; centroid++) {
        if (step)
            move_centroid(swarm, params, step, task.first_slot, centroid, *(uint16 *)neighbours,
                          position, velocity, best);
        if (centroid)
            centroid_coefficients(swarm, task.first_slot, centroid, centres, position,
                                  coefficients);
    }

    const uint16 errors = count_block(swarm, task, coefficients + block_at, class_starts, points,
                                      weights, tile_classes);
    const uint16 old_errors = *(global const uint16 *)(own_errors + task.first_slot);
    *(global uint16 *)(next_best_errors + task.swarm * slots + task.first_slot) =
        lesser(errors, old_errors);
    for (uint centroid = 0, at = block_at; centroid < swarm.centroids; centroid++) {
        at += BLOCK;
        for (uint d = 0; d < swarm.attributes; d++, at += BLOCK)
            WRITE(next_best, at) = errors < old_errors ? READ(position, at) : READ(best, at);
    }
}
