// The two shapes of a step. Both run the same tasks with the same sums, so they give the same bits.
#include "gradient/update.cl"

#if LANES == 16

// On a CPU a work-item takes a whole fit through many steps, within its core's cache. Work-items
// draw the fits from a queue, as these differ in cost.

#ifdef __AVX512F__
#define HAS_32_VECTOR_REGISTERS 1
#else
#define HAS_32_VECTOR_REGISTERS 0
#endif

INLINE void pull_all(const Pass *p, const uint tile) {
    for (uint view = 0; view < F.views; view++)
        for (uint first = 0; first < F.rank; first += tile) {
            for (uint row = 0; row < F.batch; row += LANES) pull_points(p, row, view, first, tile);
            for (uint k = 0; k < F.per_view; k++) pull_prototype(p, view, k, first, tile, 0);
        }
}

INLINE void take_step(const Pass *p) {
    const uint paired = F.width / (2 * LANES) * 2 * LANES;
    for (uint row = 0; row < F.batch; row++)  // in one go, so that the rows' cache misses overlap
        for (uint input = 0; input < F.stride; input += LANES) locate(p, row, input);
    for (uint row = 0; row < F.batch; row += LANES) {
        for (uint column = 0; column < paired; column += 2 * LANES) embed(p, row, column, 2);
        if (paired < F.width) embed(p, row, paired, 1);
        for (uint view = 0; view < F.views; view++)
            for (uint label = 0; label < F.classes; label++) weigh(p, row, view, label);
        score(p, row);
    }
    if (!p->is_training) return;

    if (F.rank % 16 || !HAS_32_VECTOR_REGISTERS) pull_all(p, 4);
    else pull_all(p, 16);
    for (uint row = 0; row < F.batch; row += LANES) {
        for (uint column = 0; column < F.width; column += LANES) turn_gradient(p, row, column);
        for (uint column = 0; column < paired; column += 2 * LANES)
            for (uint i = 0; i < LANES; i++) scatter_gradient(p, row + i, column, 2);
        if (paired < F.width)
            for (uint i = 0; i < LANES; i++) scatter_gradient(p, row + i, paired, 1);
    }
    for (uint at = 0; at < F.views * F.per_view * F.rank; at += LANES) update_prototypes(p, at);
    for (uint label = 0; label < F.classes; label += LANES) update_biases(p, label);
    const uint used = F.views * F.rank + F.is_additive * F.classes;
    for (uint input = 0; input < F.inputs; input++)
        for (uint column = 0; column < used; column += LANES) update_input(p, input, column);
}

kernel IN_GROUPS void take_steps(PASS_ARGUMENTS, global uint *queue, const uint first_step,
                                 const uint end_step) {
    for (uint number = atomic_inc(queue); number < active_count; number = atomic_inc(queue))
        for (uint step = first_step; step < end_step; step++) {
            BEGIN_PASS(pass, number, step)
            if (step >= step_count(&pass.fit, is_training)) break;
            take_step(&pass);
        }
}

#else

// On a GPU each phase is a launch, in which every fit has the same number of groups. Their
// work-items stride over the phase's tasks, with neighbours on neighbouring rows or columns.
// `Batch.tasks` repeats the counts of tasks, to size each launch.

#define PHASE(name) kernel IN_GROUPS void name(PASS_ARGUMENTS, const uint step)
#define BEGIN_PHASE \
    const uint items = get_global_size(0) / active_count; \
    BEGIN_PASS(pass, get_global_id(0) / items, step) \
    const Pass *p = &pass; \
    if (step >= step_count(&F, is_training)) return;
#define EACH_TASK(count) for (uint task = get_global_id(0) % items; task < (count); task += items)

PHASE(locate_rows) {
    BEGIN_PHASE
    EACH_TASK(F.batch * F.stride) locate(p, task / F.stride, task % F.stride);
}

PHASE(embed_rows) {
    BEGIN_PHASE
    EACH_TASK(F.batch * F.width) embed(p, task / F.width, task % F.width, 1);
}

PHASE(weigh_rows) {
    BEGIN_PHASE
    EACH_TASK(F.batch * F.views * F.classes)
        weigh(p, task % F.batch, task / F.batch / F.classes, task / F.batch % F.classes);
}

PHASE(score_rows) {
    BEGIN_PHASE
    EACH_TASK(F.batch) score(p, task);
}

PHASE(pull_together) {
    BEGIN_PHASE
    const uint tiles = F.rank / 4;
    EACH_TASK(F.batch * F.views * tiles)
        pull_points(p, task % F.batch, task / F.batch / tiles, task / F.batch % tiles * 4, 4);
    EACH_TASK(F.views * F.per_view * tiles * BLOCK) {
        const uint number = task / BLOCK / tiles, first = task / BLOCK % tiles * 4;
        pull_prototype(p, number / F.per_view, number % F.per_view, first, 4, task % BLOCK);
    }
}

PHASE(gather_gradients) {
    BEGIN_PHASE
    EACH_TASK(INDICES(input_starts)[F.dense] * F.width)
        gather_gradient(p, task / F.width, task % F.width);
    EACH_TASK(F.dense < F.inputs ? REMAINDERS * F.width : 0)
        gather_sparse_gradient(p, task / F.width, task % F.width);
}

PHASE(update_parameters) {
    BEGIN_PHASE
    const uint used = F.views * F.rank + F.is_additive * F.classes;
    EACH_TASK(F.inputs * used) update_input(p, task / used, task % used);
    EACH_TASK(F.views * F.per_view * F.rank) update_prototypes(p, task);
    EACH_TASK(F.classes) update_biases(p, task);
}

#endif
