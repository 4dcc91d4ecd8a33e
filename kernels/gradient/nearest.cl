// Each class's nearest centroid for each row, and what follows from that.
//
//   turned[r * rows + row]                          mapped rows; `rows` is a multiple of 16
//   mapped[(first_centroid + k) * width + r]        mapped centroids, sorted by class
//   distances, choices[class * rows + row]          the squared distance, and k
//
// A work-item handles LANES rows.
#include "gradient/odds.cl"

#define EACH_OF_FOUR UNROLLED for (uint i = 0; i < 4; i++)

kernel IN_GROUPS void find_nearest(const uint rows, const uint classes, const uint rank,
                                   const uint width, global const float *restrict turned,
                                   global const float *restrict mapped, const uint first_centroid,
                                   global const uint *restrict class_starts,
                                   global float *restrict distances,
                                   global uint *restrict choices) {
#if LANES == 16  // classes differ in size, so a CPU's threads must each get some of every class
    const uint group = get_global_id(0) % classes, row = get_global_id(0) / classes * LANES;
#else
    const uint group = get_global_id(0) / rows, row = get_global_id(0) % rows;
#endif
    if (group >= classes || row >= rows) return;
    const uint last = class_starts[group + 1] - 1;

    floats least = INFINITY;
    uints choice = last;
    for (uint k = class_starts[group]; k <= last; k += 4) {
        global const float *centroids[4];
        floats sums[4];
        EACH_OF_FOUR {
            centroids[i] = mapped + (first_centroid + min(k + i, last)) * width;
            sums[i] = LEAST_DISTANCE;
        }
        for (uint r = 0; r < rank; r++) {
            const floats values = READ(turned, r * rows + row);
            EACH_OF_FOUR {
                const floats gap = values - centroids[i][r];
                multiply_add(sums[i], gap, gap);
            }
        }
        EACH_OF_FOUR {
            choice = sums[i] < least ? (uints)(k + i) : choice;
            least = lesser(sums[i], least);
        }
    }
    WRITE(distances, group * rows + row) = least;
    *(global uints *)(choices + group * rows + row) = choice;
}

typedef struct {
    floats least;          // distance to any centroid
    floats inverse_total;  // of all odds, where that distance has odds 1
    floats own_share;
} Standing;

INLINE void find_standing(Standing *out, global const float *distances, uint rows, uint classes,
                          uint row, uints own_class) {
    floats least = INFINITY, total = 0.0f, own = 0.0f;
    for (uint group = 0; group < classes; group++)
        least = lesser(READ(distances, group * rows + row), least);
    for (uint group = 0; group < classes; group++) {
        const floats odds = lane_odds(least, inverse_roots(READ(distances, group * rows + row)));
        total += odds;
        own = own_class == group ? odds : own;
    }
    const floats root = inverse_roots(total);
    out->least = least, out->inverse_total = root * root, out->own_share = own * root * root;
}

// Each row's nearest centroid with its distance, its own class's nearest, and that class's share.
kernel IN_GROUPS void judge(const uint rows, const uint classes,
                            global const uint *restrict row_classes,
                            global const float *restrict distances,
                            global const uint *restrict choices, global float *restrict least,
                            global uint *restrict winners, global uint *restrict own_choices,
                            global float *restrict own_shares) {
    const uint row = get_global_id(0) * LANES;
    if (row >= rows) return;
    const uints own_class = *(global const uints *)(row_classes + row);
    Standing now;
    find_standing(&now, distances, rows, classes, row, own_class);
    uints winner = 0, own_choice = 0;
    for (uint group = classes; group-- > 0;) {
        const uints choice = *(global const uints *)(choices + group * rows + row);
        winner = READ(distances, group * rows + row) == now.least ? choice : winner;
        own_choice = own_class == group ? choice : own_choice;
    }
    WRITE(least, row) = now.least;
    WRITE(own_shares, row) = now.own_share;
    *(global uints *)(winners + row) = winner;
    *(global uints *)(own_choices + row) = own_choice;
}

// pulls[class * rows + row] * (row - centroid) is that class's part of the gradient, with respect
// to the row, of 4 × its loss.
kernel IN_GROUPS void find_pulls(const uint rows, const uint classes,
                                 global const uint *restrict row_classes,
                                 global const float *restrict distances,
                                 global float *restrict pulls) {
    const uint row = get_global_id(0) * LANES;
    if (row >= rows) return;
    const uints own_class = *(global const uints *)(row_classes + row);
    Standing now;
    find_standing(&now, distances, rows, classes, row, own_class);
    const floats strength = 8.0f * inverse_roots(inverse_roots(now.own_share));
    for (uint group = 0; group < classes; group++) {
        const floats root = inverse_roots(READ(distances, group * rows + row));
        floats surplus = own_class == group ? (floats)1.0f : (floats)0.0f;
        multiply_add(surplus, -lane_odds(now.least, root), now.inverse_total);
        surplus = magnitude(surplus) < 1e-4f ? (floats)0.0f : surplus;  // later kernels skip zeros
        WRITE(pulls, group * rows + row) = strength * surplus * root * root;
    }
}
