// Turning positions into the terms that the fitness kernels multiply rows with; see layout.cl.
#include "pso/layout.cl"

// One centroid, not the first, of LANES particles.
INLINE void make_centroid_terms(const Swarm swarm, uint particle, uint centroid,
                                global const float *centres, global const float *position,
                                global float *terms) {
    const uint first_at = state_index(swarm, particle);
    const uint own_at = first_at + centroid_offset(swarm, centroid);
    floats norms = 0.0f;
    for (uint d = 0; d < swarm.attributes; d++) {
        const uint line = (d + 1) * BLOCK;
        const floats own = READ(position, own_at + line), first = READ(position, first_at + line);
        const float centre = centres[swarm.first_centre + d];
        WRITE(terms, own_at + line) = -2.0f * (own - first);
        multiply_add(norms, own - first, (own - centre) + (first - centre));
    }
    WRITE(terms, own_at) = norms;
}

kernel IN_GROUPS void make_terms(OWNER_ARGUMENTS, global const float *restrict centres,
                                 global const float *restrict position,
                                 global float *restrict terms) {
    FIND_OWNER
    if (centroid) make_centroid_terms(swarm, slot, centroid, centres, position, terms);
}
