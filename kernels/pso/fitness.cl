// The kernels that differ between the shapes.
#include "pso/layout.cl"

#if LANES == 16
#include "pso/fitness_vector.cl"
#include "pso/whole_search.cl"
#else
#include "pso/fitness_group.cl"
#include "pso/pruning.cl"
#endif
