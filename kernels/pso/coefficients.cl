// Turning positions into the coefficients of linear scores; see layout.cl.
#include "pso/layout.cl"

// One centroid, not the first, of LANES particles.
INLINE void centroid_coefficients(const Swarm swarm, uint particle, uint centroid,
                                  global const float *centres, global const float *position,
                                  global float *coefficients) {
    const uint first_at = state_index(swarm, particle);
    const uint own_at = first_at + centroid_offset(swarm, centroid);
    floats norms = 0.0f;
    for (uint d = 0; d < swarm.attributes; d++) {
        const uint line = (d + 1) * BLOCK;
        const floats own = READ(position, own_at + line), first = READ(position, first_at + line);
        const float centre = centres[swarm.first_centre + d];
        WRITE(coefficients, own_at + line) = -2.0f * (own - first);
        multiply_add(norms, own - first, (own - centre) + (first - centre));
    }
    WRITE(coefficients, own_at) = norms;
}

kernel IN_GROUPS void compute_coefficients(CENTROID_ARGUMENTS, global const float *restrict centres,
                                           global const float *restrict position,
                                           global float *restrict coefficients) {
    FIND_CENTROID
    if (centroid) centroid_coefficients(swarm, slot, centroid, centres, position, coefficients);
}
