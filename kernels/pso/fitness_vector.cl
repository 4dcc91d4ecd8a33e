// Weighted errors of every particle, in the shape for CPUs.
//
// A work-item takes one block of 16 particles through a run of tiles. Its innermost loop is that
// of a matrix product: TILE_ROWS vectors of scores stay in registers, while each line of
// coefficients is loaded once and each value of a row is broadcast. A row is an error unless a
// centroid of its own class is strictly the nearest.
#include "pso/layout.cl"

#define EACH_ROW UNROLLED for (uint row = 0; row < TILE_ROWS; row++)

INLINE void score(float16 *scores, global const float16 *line, global const float *values,
                  uint attributes) {
    global const float16 *last_line = line + attributes;
    EACH_ROW scores[row] = *line;
    ROLLED do {
        const float16 coefficient = *++line;
        EACH_ROW multiply_add(scores[row], coefficient, (float16)values[row]);
        values += TILE_ROWS;
    } while (line != last_line);
}

// Lowers `nearest` to the scores of the centroids from `first` up to `end`.
INLINE void take_minima(float16 *nearest, const Swarm swarm, global const float16 *block,
                        global const float *values, uint first, uint end) {
    for (uint centroid = first; centroid < end; centroid++) {
        float16 scores[TILE_ROWS];
        score(scores, block + centroid * (swarm.attributes + 1), values, swarm.attributes);
        EACH_ROW nearest[row] = lesser(scores[row], nearest[row]);
    }
}

// The errors of the block of particles that begins at `coefficients`, on one of a task's tiles.
INLINE uint16 count_tile(const Swarm swarm, const Task task, uint tile,
                         global const float *coefficients, global const uint *class_starts,
                         global const float *points, global const uint *weights,
                         global const uint *tile_classes) {
    global const float16 *block = (global const float16 *)coefficients;
    global const float *values = points + task.first_point + tile * swarm.attributes * TILE_ROWS;
    global const uint *own =
        class_starts + swarm.first_class + tile_classes[task.first_tile + tile];
    global const uint *weight = weights + (task.first_tile + tile) * TILE_ROWS;
    uint16 wrong = 0;
    if (swarm.centroids == 2) {  // the sign of one score decides, without leaving registers
        float16 scores[TILE_ROWS];
        score(scores, block + swarm.attributes + 1, values, swarm.attributes);
        if (own[0] == 0) {
            EACH_ROW wrong += as_uint16(scores[row] <= 0.0f) & weight[row];
        } else {
            EACH_ROW wrong += as_uint16(scores[row] >= 0.0f) & weight[row];
        }
        return wrong;
    }
    float16 nearest_own[TILE_ROWS], nearest_other[TILE_ROWS];
    if (own[0] == 0) {
        EACH_ROW nearest_own[row] = 0.0f, nearest_other[row] = INFINITY;
        take_minima(nearest_own, swarm, block, values, 1, own[1]);
    } else {
        score(nearest_own, block + own[0] * (swarm.attributes + 1), values, swarm.attributes);
        take_minima(nearest_own, swarm, block, values, own[0] + 1, own[1]);
        EACH_ROW nearest_other[row] = 0.0f;
        take_minima(nearest_other, swarm, block, values, 1, own[0]);
    }
    take_minima(nearest_other, swarm, block, values, own[1], swarm.centroids);
    EACH_ROW wrong += as_uint16(nearest_own[row] >= nearest_other[row]) & weight[row];
    return wrong;
}

kernel IN_GROUPS void count_errors(FITNESS_ARGUMENTS) {
    const Task task = tasks[first_task + get_global_id(0)];
    const uint active_count = is_later_stage ? counts[task.swarm] : slots;
    const bool is_packed = active_count < slots;
    if (task.first_slot >= active_count) return;
    const Swarm swarm = swarms[task.swarm];
    global const float *block =
        (is_packed ? packed : coefficients) + state_index(swarm, task.first_slot);

    uint16 wrong = 0;
    for (uint tile = 0; tile < task.tiles; tile++)
        wrong += count_tile(swarm, task, tile, block, class_starts, points, weights, tile_classes);
    uint totals[BLOCK] ALIGNED;
    *(uint16 *)totals = wrong;
    for (uint slot = task.first_slot; slot < min(active_count, task.first_slot + BLOCK); slot++) {
        const uint particle = is_packed ? active[task.swarm * slots + slot] : slot;
        atomic_add(errors + task.swarm * slots + particle, totals[slot % BLOCK]);
    }
}
