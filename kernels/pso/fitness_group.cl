// Weighted errors of every particle, in the shape for GPUs.
//
// A group is a grid of work-items, each of which scores 4 particles on one tile in registers:
//
//               ACROSS work-items = 4 * ACROSS particles
//             +----------------------------------------+
//   tile      |  their coefficients pass through       |   GROUP / ACROSS tiles
//   tile + 1  |  local memory, SLAB lines at a time    |
//             +----------------------------------------+
//
// Local memory does not depend on the numbers of attributes or centroids. Scores are summed in the
// same order as in fitness_vector.cl, so both shapes count the same errors.
#include "pso/layout.cl"

#define ACROSS (TASK_PARTICLES / 4)
#define SLAB (ACROSS < 16 ? 64 : 1024 / ACROSS)  // lines of coefficients in local memory: 16 KiB
#define EACH_ROW UNROLLED for (uint row = 0; row < TILE_ROWS; row++)

INLINE uint bits(int4 truths) {
    return (truths.x & 1) | (truths.y & 2) | (truths.z & 4) | (truths.w & 8);
}

// Until some of a swarm's particles are dropped, slots are particles and `coefficients` is read.
// Then slots index `active`, and `packed` is read (pruning.cl).
kernel IN_GROUPS void count_errors(
    const uint slots, global const Task *restrict tasks, global const Swarm *restrict swarms,
    global const uint *restrict class_starts, global const float *restrict coefficients,
    global uint *errors, global const float *restrict packed, global const uint *restrict active,
    global const uint *restrict counts, global const float *restrict points,
    global const uint *restrict weights, global const uint *restrict classes,
    const uint first_task, const uint stage) {
    local float4 slab[SLAB * ACROSS];
    local uint totals[4 * ACROSS];
    const Task task = tasks[first_task + get_group_id(0)];
    const Swarm swarm = swarms[task.swarm];
    const uint item = get_local_id(0), across = item % ACROSS, down = item / ACROSS;
    const uint active_count = stage ? counts[task.swarm] : slots;
    const bool is_packed = active_count < slots;
    const uint lines =
        task.first_slot < active_count ? (swarm.centroids - 1) * (swarm.attributes + 1) : 0;
    global const float *own_coefficients =
        (is_packed ? packed : coefficients) + centroid_offset(swarm, 1) +
        state_index(swarm, task.first_slot + 4 * across);

    // A work-item beyond the last tile repeats that tile, so that it reaches every barrier.
    const uint tile = min(down, task.tiles - 1);
    global const float *values = points + task.first_point + tile * swarm.attributes * TILE_ROWS;
    global const uint *own =
        class_starts + swarm.first_class + classes[(task.first_tile + tile) * TILE_ROWS];
    const uint own_start = own[0], own_end = own[1];

    // A minimum and a bit take half the registers that two minima would.
    float4 scores[TILE_ROWS], nearest[TILE_ROWS];
    EACH_ROW scores[row] = nearest[row] = 0.0f;  // of the first centroid
    uint is_wrong = own_start == 0 ? 0 : UINT_MAX;  // bit 4 * row + particle
    for (uint at = item; at < 4 * ACROSS; at += GROUP) totals[at] = 0;

    for (uint first_line = 0; first_line < lines; first_line += SLAB) {
        const uint count = min((uint)SLAB, lines - first_line);
        for (uint line = down; line < count; line += GROUP / ACROSS)
            slab[line * ACROSS + across] =
                *(global const float4 *)(own_coefficients + (first_line + line) * BLOCK);
        barrier(CLK_LOCAL_MEM_FENCE);

        // A centroid may begin in one slab and end in a later one.
        uint centroid = 1 + first_line / (swarm.attributes + 1),
             done = first_line % (swarm.attributes + 1);
        for (uint line = 0; line < count; centroid++, done = 0) {
            if (done == 0) {
                EACH_ROW scores[row] = slab[line * ACROSS + across];
                line++, done++;
            }
            const uint end = min(count, line + swarm.attributes + 1 - done);
            for (; line < end; line++, done++) {
                const float4 coefficient = slab[line * ACROSS + across];
                float tile_values[TILE_ROWS];
                UNROLLED for (uint row = 0; row < TILE_ROWS; row += 4)
                    vstore4(*(global const float4 *)(values + (done - 1) * TILE_ROWS + row), 0,
                            tile_values + row);
                EACH_ROW multiply_add(scores[row], coefficient, (float4)tile_values[row]);
            }
            if (done <= swarm.attributes) break;
            if (own_start <= centroid && centroid < own_end) {
                EACH_ROW is_wrong &= ~(bits(scores[row] < nearest[row]) << 4 * row);
            } else if (centroid >= own_end) {  // before its own class, every row is wrong already
                EACH_ROW is_wrong |= bits(scores[row] <= nearest[row]) << 4 * row;
            }
            EACH_ROW nearest[row] = fmin(scores[row], nearest[row]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (lines && down < task.tiles) {
        global const uint *weight = weights + (task.first_tile + tile) * TILE_ROWS;
        uint4 wrong = 0;
        EACH_ROW wrong += ((uint4)(is_wrong >> 4 * row) >> (uint4)(0, 1, 2, 3) & 1) * weight[row];
        atomic_add(totals + 4 * across, wrong.x);
        atomic_add(totals + 4 * across + 1, wrong.y);
        atomic_add(totals + 4 * across + 2, wrong.z);
        atomic_add(totals + 4 * across + 3, wrong.w);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint slot = task.first_slot + item; slot < min(active_count, task.first_slot + 4 * ACROSS);
         slot += GROUP) {
        const uint particle = is_packed ? active[task.swarm * slots + slot] : slot;
        atomic_add(errors + task.swarm * slots + particle, totals[slot - task.first_slot]);
    }
}
