// A step has three phases: one by rows, sums over the rows, and the update. Both shapes run the
// same tasks with the same sums, so they give the same bits.
//
// A CPU takes a shard of rows from start to end while it is in the cache, with its sums for the
// prototypes. Later it updates a few inputs right after their histograms.
#include "gradient/backward.cl"
#include "gradient/losses.cl"
#include "gradient/update.cl"

#if LANES == 16
#define TOGETHER
#define EACH_ROW(count) \
    for (uint item = 0; item < (count); item++) for (uint row = first; row < end; row += LANES)
#else
#define TOGETHER barrier(CLK_GLOBAL_MEM_FENCE);
#define EACH_ROW(count) \
    for (uint task = get_local_id(0), item, row; \
         item = task / tile, row = first + task % tile, item < (count); task += GROUP) \
        if (row < end)
#endif

// In these two, a group takes the rows from `first` to `end`. `tile` is the most that there can be.
INLINE void find_points(const Pass *p, uint first, uint end, const uint tile) {
    EACH_ROW((F.dense + LANES - 1) / LANES) locate(p, row, item * LANES);
    EACH_ROW(F.views) WRITE(WORK(view_gains, row), item * BLOCK) = view_gain(p, row, item);
    TOGETHER
    EACH_ROW((F.views * F.rank + F.is_additive * F.classes + COLUMNS - 1) / COLUMNS)
        embed(p, row, item * COLUMNS);
    TOGETHER
}

// A CPU's loops nest, where a GPU's work-item must work out which view its task is of.
#if LANES == 16
#define EACH_ROW_OF_VIEW(count) for (uint view = 0; view < F.views; view++) EACH_ROW(count)
#define VIEW(count) view
#define ITEM(count) item
#else
#define EACH_ROW_OF_VIEW(count) EACH_ROW(F.views * (count))
#define VIEW(count) (item / (count))
#define ITEM(count) (item % (count))
#endif

INLINE void judge_points(const Pass *p, uint first, uint end, const uint tile) {
    const uint fours = (F.per_view + 3) / 4, classes = F.classes, trained = p->is_training;
    EACH_ROW_OF_VIEW(fours) {
        const uint k = 4 * ITEM(fours);
        if (k + 4 <= F.per_view) measure(p, row, VIEW(fours), k, 4);
        else measure(p, row, VIEW(fours), k, F.per_view - k);
    }
    TOGETHER
    EACH_ROW_OF_VIEW(classes) weigh(p, row, VIEW(classes), ITEM(classes));
    TOGETHER
    EACH_ROW(classes) score(p, row, item);
    TOGETHER
    EACH_ROW(trained) differentiate(p, row);
    TOGETHER
    EACH_ROW_OF_VIEW(trained * classes) pull(p, row, VIEW(classes), ITEM(classes));
    EACH_ROW(trained * (F.width - F.views * F.rank)) pull_term(p, row, item);
    TOGETHER
    const uint quarter = F.rank / 4;
    EACH_ROW_OF_VIEW(trained * quarter) pull_points(p, row, VIEW(quarter), 4 * ITEM(quarter));
}

// The other phases have a list of tasks, of which a caller takes every `stride`th.
#define EACH_TASK(count) for (uint task = first; task < (count); task += stride)
// So that the tasks of two short lists go to different callers.
#define EACH_LAST_TASK(count) for (uint task = stride - 1 - first; task < (count); task += stride)

INLINE uint spans(const Pass *p) { return (F.dense + SPAN - 1) / SPAN + (F.dense < F.inputs); }

#if LANES == 16

INLINE void pass_rows(const Pass *p, uint end, const uint tile) {
    if (!end) return;
    find_points(p, 0, end, tile);
    for (uint row = 0; row < end; row += BLOCK) {
        judge_points(p, row, row + BLOCK, BLOCK);
        // Turned, so that a row's columns are side by side.
        for (uint column = 0; column < F.width * p->is_training; column += BLOCK) {
            global float *own = KEPT(point_gradient, row) + column * BLOCK;
            floats square[BLOCK];
            EACH(i, BLOCK) square[i] = READ(own, i * BLOCK);
            transpose(square);
            EACH(i, BLOCK) WRITE(own, i * BLOCK) = square[i];
        }
    }
    if (!p->is_training) return;
    for (uint view = 0; view < F.views; view++)
        for (uint k = 0; k < F.per_view; k += 2)
            for (uint first = 0; first < F.rank; first += 4) {
                if (k + 1 < F.per_view) pull_prototypes(p, 0, view, k, first, 2);
                else pull_prototypes(p, 0, view, k, first, 1);
            }
    for (uint label = 0; label < F.classes; label++) pull_bias(p, 0, label);
}

// A `count` of 0 stands for the sparse inputs.
INLINE void scatter_rows(const Pass *p, uint column, uint start, const uint count) {
    global int *bins = BINS(column);
    for (uint block = 0; block < F.batch; block += BLOCK) {
        global const float *gradients = KEPT(point_gradient, block) + column * BLOCK;
        global const float *own = KEPT(bins, block) + start * BLOCK;
        ROLLED for (size_t i = 0; i < BLOCK; i++) {
            if (count) scatter(p, bins, own + i, INTS(gradients, i * BLOCK), count);
            else scatter_entries(p, bins, block + i, INTS(gradients, i * BLOCK));
        }
    }
}

INLINE void update_table(const Pass *p, uint first, uint stride) {
    EACH_TASK(F.width / BLOCK * spans(p)) {
        const uint column = task / spans(p) * BLOCK, start = min(task % spans(p) * SPAN, F.dense);
        const uint count = min(F.dense - start, (uint)SPAN);
        if (count == SPAN) scatter_rows(p, column, start, SPAN);
        else scatter_rows(p, column, start, count);
        for (uint input = start; input < (count ? start + count : F.inputs); input++)
            update_input(p, input, column);
    }
}

#else

INLINE void pass_rows(const Pass *p, uint end, const uint tile) {
    find_points(p, 0, end, tile);
    judge_points(p, 0, end, tile);
}

// `Batch.tasks` repeats these counts and the next, to size the launches.
INLINE void sum_rows(const Pass *p, uint first, uint stride) {
    const uint shards = (F.batch + SHARD - 1) / SHARD, fours = F.rank / 4;
    EACH_TASK(shards * F.views * F.per_view * fours) {
        const uint number = task / fours % (F.views * F.per_view);
        const uint shard = task / fours / (F.views * F.per_view);
        pull_prototypes(p, shard * SHARD, number / F.per_view, number % F.per_view, task % fours * 4, 1);
    }
    EACH_LAST_TASK(shards * F.classes) pull_bias(p, task / F.classes * SHARD, task % F.classes);
    const uint used = F.views * F.rank + F.is_additive * F.classes;
    EACH_LAST_TASK(spans(p) * F.batch * used) {
        const uint column = task % used, row = task / used % F.batch;
        const uint start = task / used / F.batch * SPAN;
        const int gradient = INTS(KEPT(point_gradient, row), column * BLOCK);
        if (!gradient) continue;
        if (start >= F.dense) scatter_entries(p, BINS(column), row, gradient);
        else scatter(p, BINS(column), KEPT(bins, row) + start * BLOCK, gradient, F.dense - start);
    }
}

INLINE void update_table(const Pass *p, uint first, uint stride) {
    const uint used = F.views * F.rank + F.is_additive * F.classes;
    EACH_TASK(F.inputs * used) update_input(p, task / used, task % used);
}

#endif

INLINE void update_all(const Pass *p, uint first, uint stride) {
    update_table(p, first, stride);
    EACH_LAST_TASK((F.views * F.per_view * F.rank + LANES - 1) / LANES) update_prototypes(p, task * LANES);
    EACH_LAST_TASK((F.classes + LANES - 1) / LANES) update_biases(p, task * LANES);
}
