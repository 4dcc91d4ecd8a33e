// The two ways to launch the phases. `take_steps` gives each fit to one group, for many steps.
// The other kernels each spread one phase of one step over the whole device.
#include "gradient/phases.cl"

// `active` lists the fits to work on. A group has `own_size` floats at the start of `scratch`.
#define ARGUMENTS \
    global const Fit *restrict fits, global const float *restrict rows, \
    global const uint *restrict indices, global float *state, global float *results, \
    global float *scratch, const uint own_size, global const float2 *restrict schedule, \
    const uint schedule_size, global const uint *restrict active, const uint active_count, \
    global uint *queues

// For the rows from `first_row` of a step. Those that need not outlast the launch are the group's.
#define BEGIN_PASS(number, step_number, first_row, training) \
    global const Fit *fit = fits + active[number]; \
    global float *own = scratch + get_group_id(0) * own_size; \
    const uint block = (first_row) / BLOCK; \
    const float2 planned = schedule[min(step_number, schedule_size - 1)]; \
    const uint draws = step_number % (fit->order_size / fit->batch) * fit->batch; \
    const Pass pass = { \
        fit, rows, indices, state, results, \
        scratch + fit->kept + training * block * fit->kept_lines * BLOCK, \
        training && LANES == 1 ? scratch + fit->work + block * fit->work_lines * BLOCK : own, \
        indices + (training ? fit->order + draws : fit->held_out) + (first_row), \
        step_number, first_row, training, \
        planned.x * lesser((float)(fit->last_step - step_number) * fit->cooling, 1.0f), planned.y}; \
    const Pass *p = &pass;

// A CPU's cores draw their jobs from a queue, as these differ in cost, and the cores in speed.
#if LANES == 16
#define TILE SHARD  // rows that a group of `spread_rows` takes at a time
#define EACH_JOB(count) \
    for (uint job = atomic_inc(queues + queue); job < (count); job = atomic_inc(queues + queue))
#else
#define TILE BLOCK
#define EACH_JOB(count) for (uint job = get_group_id(0); job < (count); job += get_num_groups(0))
#endif

kernel IN_GROUPS void take_steps(ARGUMENTS, const uint queue, const uint first_step, const uint end_step) {
    EACH_JOB(active_count) {
        const uint last = min(end_step, fits[active[job]].steps), batch = fits[active[job]].batch;
        for (uint step = first_step; step < last; step++) {
            for (uint first_row = 0; first_row < batch; first_row += SHARD) {
                BEGIN_PASS(job, step, first_row, 1)
                pass_rows(p, min(batch - first_row, (uint)SHARD), SHARD);
            }
            BEGIN_PASS(job, step, 0, 1)
#if LANES == 1
            TOGETHER
            sum_rows(p, get_local_id(0), GROUP);
            TOGETHER
#endif
            update_all(p, get_local_id(0), GROUP);
            TOGETHER
        }
    }
}

// Each fit has `tiles` jobs, from `first_tile` on. Outside training, it scores held-out rows.
kernel IN_GROUPS void spread_rows(ARGUMENTS, const uint queue, const uint step, const uint tiles,
                                  const uint first_tile, const uint is_training) {
    EACH_JOB(active_count * tiles) {
        const uint first_row = (first_tile + job % tiles) * TILE;
        BEGIN_PASS(job / tiles, step, first_row, is_training)
        const uint size = !is_training ? F.held_out_size : step < F.steps ? F.batch : 0;
        pass_rows(p, min(size - min(first_row, size), (uint)TILE), TILE);
        TOGETHER
    }
}

// In these, each fit has `parts` jobs.
#define SPREAD(name, phase) \
    kernel IN_GROUPS void name(ARGUMENTS, const uint queue, const uint step, const uint parts) { \
        EACH_JOB(active_count * parts) { \
            BEGIN_PASS(job / parts, step, 0, 1) \
            if (step < F.steps) phase(p, job % parts * GROUP + get_local_id(0), parts * GROUP); \
        } \
    }

#if LANES == 1
SPREAD(spread_sums, sum_rows)
#endif
SPREAD(spread_update, update_all)
