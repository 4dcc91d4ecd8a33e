// Where a batch of swarms keeps its data. A swarm has K centroids of D attributes, sorted by class.
//
// Particles lie side by side in blocks of 16. A "line" is one number for each particle of a block,
// and a centroid takes D + 1 lines:
//
//   state[(first_line + (particle / 16 * K + k) * (D + 1) + line) * 16 + particle % 16]
//
//   buffer                      line 0             line 1 + d
//   position, velocity, best    unused             attribute d
//   coefficients, packed        |c|^2 - |f|^2      -2 (c[d] - f[d])
//
// Here c is the centroid and f the particle's first centroid, both less the centre of the rows.
// The score of c for a centred row x is line 0 + the sum of (line 1 + d) * x[d], which is
// |x - c|^2 - |x - f|^2. So the first centroid always scores 0, and has no coefficients.
//
// Rows are centred and lie in tiles of TILE_ROWS rows, padded with weight 0. A tile's rows are of
// one class, except in the vector shape if there are just two classes.
//
//   points[task.first_point + (tile * D + d) * TILE_ROWS + row]
//   weights[(task.first_tile + tile) * TILE_ROWS + row], and classes likewise
//
// Per-particle numbers are at [swarm * slots + particle]. `slots` is the particle count rounded
// up for the launch; the spare particles move like the others, but start with 0 errors as their
// best, and nobody follows them.

#include "common/arithmetic.cl"

#ifndef TILE_ROWS
#define TILE_ROWS (LANES == 16 ? 16 : 8)  // rows that one work-item scores at once
#endif
#ifndef TASK_PARTICLES
#define TASK_PARTICLES (LANES == 16 ? 64 : 4)  // particles that one group scores
#endif

#define BLOCK 16

typedef struct {
    uint seed_low, seed_high;
    uint attributes, centroids;
    uint first_centre;  // of its rows
    uint first_line;    // in the state buffers
    uint first_class;  // class c has the centroids from class_starts[first_class + c] to the next
    uint first_value;  // in `starts` and `global_bests`, each [k * D + d]
} Swarm;

// The work of one group of a fitness kernel: some slots on some tiles.
typedef struct {
    uint swarm, first_slot, first_point, first_tile, tiles;
} Task;

// One work-item's share of a kernel that goes by centroids: that centroid of LANES particles.
// `centroid_ids` lists (swarm, centroid) for every centroid of the batch.
#define CENTROID_ARGUMENTS \
    const uint slots, const uint centroid_count, global const uint2 *restrict centroid_ids, \
    global const Swarm *restrict swarms
#define FIND_CENTROID \
    const uint id = get_global_id(0) / (slots / LANES); \
    if (id >= centroid_count) return; \
    const uint slot = get_global_id(0) % (slots / LANES) * LANES; \
    const uint number = centroid_ids[id].x, centroid = centroid_ids[id].y; \
    const Swarm swarm = swarms[number];

INLINE uint lines_per_particle(const Swarm swarm) {
    return swarm.centroids * (swarm.attributes + 1);
}

// The index of a particle's line 0 of centroid 0. Its further lines follow BLOCK apart.
INLINE uint place_in_swarm(const Swarm swarm, uint particle) {
    return particle / BLOCK * lines_per_particle(swarm) * BLOCK + particle % BLOCK;
}

INLINE uint state_index(const Swarm swarm, uint particle) {
    return swarm.first_line * BLOCK + place_in_swarm(swarm, particle);
}

INLINE uint centroid_offset(const Swarm swarm, uint centroid) {
    return centroid * (swarm.attributes + 1) * BLOCK;
}
