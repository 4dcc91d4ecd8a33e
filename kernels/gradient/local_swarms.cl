// A small swarm for each of some centroids, while all the others stay put.
//
// Only the rows near a centroid matter to it. Its 16 particles move in the space spanned by the
// directions to DIRECTIONS of those rows, so a distance costs that many products whatever the
// number of attributes, and the centroid stays among the data.
//
//   members[2 * s], [2 * s + 1]      swarm s's centroid and its class
//   neighbours[s * most + n]         its rows, n < counts[s]
//   anchors[s * DIRECTIONS + j]      the rows that give its directions
//   moves[s * DIRECTIONS + j]        the result: how far to go along each
//
// Other buffers are as in nearest.cl; `mapped_rows` is row-major like `mapped`.
#include "gradient/odds.cl"
#include "common/random.cl"

#define DIRECTIONS 8
#define REACH 2.5f     // a row is near if this centroid is within so many times its least distance
#define UNIT 0x1p17f  // losses are summed as whole numbers, in any order; 2^13 rows cannot overflow

typedef struct {
    float towards[DIRECTIONS];  // -2 (row - centroid) . direction
    float distance;             // to the centroid where it stands
    float rival;                // the distance beyond which another centroid takes its place
    float weight;               // if counting costs: the cost of winning this row, less that of not
    float unit, other_odds, own_odds;  // own_odds is negative if the row is of the swarm's class
} Neighbour;

// One work-item per swarm. Rows are in random order, so the first `most` are a fair sample.
// Each launch goes on from where the one before it ended.
kernel IN_GROUPS void find_neighbours(const uint swarms, const uint most, const uint rows,
                                      const uint width, global const uint *restrict members,
                                      global const float *restrict mapped,
                                      global const float *restrict weights,
                                      global uint *restrict neighbours,
                                      global uint *restrict counts, global uint *restrict anchors,
                                      const uint rank, global const float *restrict turned,
                                      global const float *restrict least,
                                      global const float *restrict own_shares,
                                      global uint *restrict doubtful_counts, const uint first_row,
                                      const uint end_row) {
    const uint swarm = get_global_id(0);
    if (swarm >= swarms) return;
    global const float *centroid = mapped + members[2 * swarm] * width;
    global uint *anchor = anchors + swarm * DIRECTIONS;
    uint count = first_row ? counts[swarm] : 0, doubtful = first_row ? doubtful_counts[swarm] : 0;
    if (first_row == 0) for (uint j = 0; j < DIRECTIONS; j++) anchor[j] = 0;

    for (uint first = first_row; first < end_row && count < most; first += 16) {
        float16 distances = 0.0f;
        for (uint r = 0; r < rank; r++) {
            const float16 gap = *(global const float16 *)(turned + r * rows + first) - centroid[r];
            multiply_add(distances, gap, gap);
        }
        const int16 is_near = (distances <= REACH * *(global const float16 *)(least + first))
                            & (*(global const float16 *)(weights + first) > 0.0f);
        int flags[16] ALIGNED;
        *(int16 *)flags = is_near;
        for (uint row = first; row < first + 16 && count < most; row++) {
            if (!flags[row - first]) continue;
            // Rows in doubt make the most useful directions; until then any near row serves.
            if (count == 0) for (uint j = 0; j < DIRECTIONS; j++) anchor[j] = row;
            if (own_shares[row] < 0.7f && doubtful < DIRECTIONS - 2) anchor[doubtful++] = row;
            else if (count < DIRECTIONS - doubtful) anchor[DIRECTIONS - 1 - count] = row;
            neighbours[swarm * most + count++] = row;
        }
    }
    counts[swarm] = count, doubtful_counts[swarm] = doubtful;
}

// One work-item per neighbour. `costs[actual * classes + predicted]` lies in [0, 1].
kernel IN_GROUPS void describe_neighbours(
    const uint swarms, const uint most, const uint rows, const uint width,
    global const uint *restrict members, global const float *restrict mapped,
    global const float *restrict weights, global const uint *restrict neighbours,
    global const uint *restrict counts, global const uint *restrict anchors,
    global const float *restrict mapped_rows, const uint classes,
    global const uint *restrict class_starts, global const uint *restrict row_classes,
    global const float *restrict distances, global const uint *restrict choices, const uint by_cost,
    global const float *restrict costs, global Neighbour *restrict described) {
    const uint swarm = get_global_id(0) / most;
    if (swarm >= swarms || get_global_id(0) % most >= counts[swarm]) return;
    const uint row = neighbours[get_global_id(0)], k = members[2 * swarm],
               home = members[2 * swarm + 1];
    global const float *centroid = mapped + k * width, *point = mapped_rows + row * width;
    global Neighbour *out = described + get_global_id(0);
    for (uint j = 0; j < DIRECTIONS; j++)
        out->towards[j] =
            -2.0f *
            dot_from(centroid, point, mapped_rows + anchors[swarm * DIRECTIONS + j] * width, width);
    out->distance = dot_from(centroid, point, point, width) + LEAST_DISTANCE;

    float sibling = distances[home * rows + row];  // the nearest other centroid of the same class
    if (choices[home * rows + row] == k) {
        sibling = MAXFLOAT;
        for (uint other = class_starts[home]; other < class_starts[home + 1]; other++)
            if (other != k)
                sibling = min(sibling, dot_from(mapped + other * width, point, point, width) +
                                           LEAST_DISTANCE);
    }
    float foreign = MAXFLOAT;
    uint foreign_class = 0;
    for (uint group = 0; group < classes; group++)
        if (group != home && distances[group * rows + row] < foreign)
            foreign = distances[group * rows + row], foreign_class = group;

    const uint actual = row_classes[row];
    float other_odds = 0.0f, own_odds = -1.0f;
    for (uint group = 0; group < classes; group++) {
        const float odds =
            group == home ? 0.0f : odds1(foreign, inverse_root(distances[group * rows + row]));
        other_odds += odds;
        if (group == actual && group != home) own_odds = odds;
    }
    const uint fallback = sibling < foreign ? home : foreign_class;
    const float stake = costs[actual * classes + home] - costs[actual * classes + fallback];
    out->weight = weights[row] * (by_cost ? stake : 1.0f) * UNIT;
    out->rival = by_cost ? min(sibling, foreign) : sibling;
    out->unit = foreign, out->other_odds = other_odds, out->own_odds = own_odds;
}

// One row's loss for each particle. `lengths` are the squared lengths of the particles' moves.
INLINE int16 losses(global const Neighbour *row, local const float16 *position, float16 lengths,
                    uint by_cost) {
    float16 distance = lengths + row->distance;
    UNROLLED for (uint j = 0; j < DIRECTIONS; j++)
        multiply_add(distance, position[j], (float16)row->towards[j]);
    if (by_cost) return (distance < row->rival) & (int)row->weight;

    distance = lesser(distance, (float16)row->rival);
    distance = greater(distance, (float16)(0.03f * row->unit));
    const float16 odds = odds16(row->unit, inverse_root16(distance));
    const float16 root = inverse_root16(odds + row->other_odds);
    const float16 share = (row->own_odds < 0 ? odds : (float16)row->own_odds) * root * root;
    return convert(row->weight * (1.0f - inverse_root16(inverse_root16(share))), int16);
}

#define EACH_SHARED(j, count) for (uint j = get_local_id(0); j < (count); j += GROUP)

// One group per swarm: its work-items share out the rows, and each scores all 16 particles.
// Particle 0 starts where the centroid stands and wins ties, so a move is always a gain.
kernel IN_GROUPS void run_local_swarms(
    const uint most, const uint width, global const uint *restrict members,
    global const float *restrict mapped, global const uint *restrict counts,
    global const uint *restrict anchors, global const float *restrict mapped_rows,
    global const Neighbour *restrict described, const uint by_cost, const uint iterations,
    const uint seed_low, const uint seed_high, global float *restrict moves) {
    local float16 position[DIRECTIONS], velocity[DIRECTIONS], best[DIRECTIONS];
    local float overlaps[DIRECTIONS * DIRECTIONS];
    local int totals[16], best_totals[16], improved[16] ALIGNED;
    local uint leader;
    const uint swarm = get_global_id(0) / GROUP, k = members[2 * swarm];
    global const uint *anchor = anchors + swarm * DIRECTIONS;

    EACH_SHARED(at, DIRECTIONS * DIRECTIONS)
        overlaps[at] = dot_from(mapped + k * width, mapped_rows + anchor[at / DIRECTIONS] * width,
                                mapped_rows + anchor[at % DIRECTIONS] * width, width);
    EACH_SHARED(j, DIRECTIONS) {
        float16 first, second;
        draw_pair16(seed_low, seed_high, 0, SIXTEEN_NUMBERS, k * DIRECTIONS + j, &first, &second);
        const float16 spread = to_float16(SIXTEEN_NUMBERS) * (by_cost ? 0.01f : 0.04f);
        best[j] = position[j] = (first - 0.5f) * spread;
        velocity[j] = (second - 0.5f) * spread;
    }
    EACH_SHARED(particle, 16) totals[particle] = 0, best_totals[particle] = INT_MAX;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint step = 1; step <= iterations; step++) {
        float16 lengths = 0.0f;
        for (uint i = 0; i < DIRECTIONS; i++) {
            float16 along = 0.0f;
            for (uint j = 0; j < DIRECTIONS; j++)
                multiply_add(along, position[j], (float16)overlaps[i * DIRECTIONS + j]);
            multiply_add(lengths, along, position[i]);
        }
        int16 sum = 0;
        EACH_SHARED (n, counts[swarm])
            sum += losses(described + swarm * most + n, position, lengths, by_cost);
        int sums[16] ALIGNED;
        *(int16 *)sums = sum;
        for (uint particle = 0; particle < 16; particle++)
            atomic_add(totals + particle, sums[particle]);
        barrier(CLK_LOCAL_MEM_FENCE);

        if (get_local_id(0) == 0) {
            uint first = 0;
            for (uint particle = 0; particle < 16; particle++) {
                improved[particle] = totals[particle] < best_totals[particle];
                best_totals[particle] = min(totals[particle], best_totals[particle]);
                totals[particle] = 0;
                if (best_totals[particle] < best_totals[first]) first = particle;
            }
            leader = first;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH_SHARED(j, DIRECTIONS) {
            best[j] = *(local int16 *)improved != 0 ? position[j] : best[j];
            float16 first, second, speed = 0.6f * velocity[j];
            draw_pair16(seed_low, seed_high, step, SIXTEEN_NUMBERS, k * DIRECTIONS + j, &first,
                        &second);
            multiply_add(speed, 1.4f * first, best[j] - position[j]);
            multiply_add(speed, 1.4f * second, ((local float *)(best + j))[leader] - position[j]);
            velocity[j] = speed;
            position[j] = clamped(position[j] + speed, (float16)-1.0f, (float16)1.0f);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    EACH_SHARED(j, DIRECTIONS) moves[swarm * DIRECTIONS + j] = ((local float *)(best + j))[leader];
}
