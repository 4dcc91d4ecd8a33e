// Early abandoning, which is exact. Errors only grow as more rows are counted, so a particle whose
// count has reached its personal best cannot improve on it, and needs no more rows this iteration.
//
// In the group shape, the particles that are still active are listed between two stages of rows,
// and their coefficients are packed side by side so that the fitness kernel works on full blocks.
#include "pso/layout.cl"

// One group handles one swarm. The order of the list is arbitrary, and no count depends on it.
kernel IN_GROUPS void list_active(const uint particles, const uint slots,
                                  global const uint *restrict errors,
                                  global const uint *restrict best_errors,
                                  global uint *restrict active,
                                  global uint *restrict counts) {
    local uint count;
    const uint first_slot = get_group_id(0) * slots;
    if (get_local_id(0) == 0) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint particle = get_local_id(0); particle < particles; particle += GROUP)
        if (errors[first_slot + particle] < best_errors[first_slot + particle])
            active[first_slot + atomic_inc(&count)] = particle;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint slot = count + get_local_id(0); slot < slots; slot += GROUP)
        active[first_slot + slot] = 0;  // fills the last block; its errors are not added
    // Packing costs more than dropping a few particles saves. A count of `slots` keeps them all.
    if (get_local_id(0) == 0)
        counts[get_group_id(0)] = count > particles - particles / 16 ? slots : count;
}

kernel IN_GROUPS void pack_coefficients(CENTROID_ARGUMENTS, global const uint *restrict active,
                                        global const uint *restrict counts,
                                        global const float *restrict coefficients,
                                        global float *restrict packed) {
    FIND_CENTROID
    if (centroid == 0 || counts[number] == slots) return;
    if (slot - slot % TASK_PARTICLES >= counts[number]) return;
    const uint from = state_index(swarm, active[number * slots + slot]);
    const uint to = state_index(swarm, slot), first_line = centroid * (swarm.attributes + 1);
    for (uint line = first_line; line <= first_line + swarm.attributes; line++)
        packed[to + line * BLOCK] = coefficients[from + line * BLOCK];
}
