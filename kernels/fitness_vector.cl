// Weighted errors of every particle, in the shape for CPUs.
//
// A work-item takes one block of 16 particles through a run of tiles. Its innermost loop is that
// of a matrix product: TILE_ROWS vectors of scores stay in registers, while each line of terms is
// loaded once and each value of a row is broadcast. A row is an error unless a centroid of its own
// class is strictly the nearest.
#include "layout.cl"

#define EACH_ROW UNROLLED for (uint row = 0; row < TILE_ROWS; row++)

INLINE void score(float16 *scores, global const float16 *line, global const float *values,
                  uint attributes) {
    global const float16 *last_line = line + attributes;
    EACH_ROW scores[row] = *line;
    _Pragma("nounroll") do {
        const float16 term = *++line;
        EACH_ROW multiply_add(scores[row], term, (float16)values[row]);
        values += TILE_ROWS;
    } while (line != last_line);
}

// The least scores among `count` centroids from `centroid` on, wrapping round after the last.
INLINE void score_nearest(float16 *nearest, const Swarm swarm, global const float16 *block,
                          global const float *tile, uint centroid, uint count) {
    const uint lines = swarm.attributes + 1;
    score(nearest, block + centroid * lines, tile, swarm.attributes);
    while (--count) {
        centroid = centroid + 1 == swarm.centroids ? 0 : centroid + 1;
        float16 scores[TILE_ROWS];
        score(scores, block + centroid * lines, tile, swarm.attributes);
        EACH_ROW nearest[row] = lesser(scores[row], nearest[row]);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void count_errors(FITNESS_ARGUMENTS) {
    const Task task = tasks[first_task + get_global_id(0)];
    const uint live = is_packed ? counts[task.swarm] : slots;
    if (task.first_slot >= live) return;
    const Swarm swarm = swarms[task.swarm];
    global const float16 *block = (global const float16 *)((is_packed ? packed : terms) +
                                                           state_index(swarm, task.first_slot));

    uint16 wrong = 0;
    for (uint tile = task.first_tile; tile < task.end_tile; tile++) {
        global const float *values =
            points + swarm.first_point + tile * swarm.attributes * TILE_ROWS;
        global const uint *own =
            class_starts + swarm.first_class + tile_classes[swarm.first_tile + tile];
        const uint own_count = own[1] - own[0],
                   first_other = own[1] == swarm.centroids ? 0 : own[1];

        float16 nearest_own[TILE_ROWS], nearest_other[TILE_ROWS];
        score_nearest(nearest_own, swarm, block, values, own[0], own_count);
        score_nearest(nearest_other, swarm, block, values, first_other,
                      swarm.centroids - own_count);
        global const uint *weight = weights + (swarm.first_tile + tile) * TILE_ROWS;
        EACH_ROW wrong += as_uint16(nearest_own[row] >= nearest_other[row]) & weight[row];
    }

    uint totals[BLOCK];
    vstore16(wrong, 0, totals);
    for (uint slot = task.first_slot; slot < min(live, task.first_slot + BLOCK); slot++) {
        const uint particle = is_packed ? contenders[task.swarm * slots + slot] : slot;
        atomic_add(errors + task.swarm * slots + particle, totals[slot % BLOCK]);
    }
}
