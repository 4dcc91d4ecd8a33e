// For the check of a family that has products which feed sums outside multiply_add.
#include "common/arithmetic.cl"

// The host passes numbers for which the result is 0, unless the driver fuses against our pragma.
kernel IN_GROUPS void probe_fusing(global float *numbers) {
    if (get_global_id(0)) return;
    const float product = numbers[0] * numbers[0];
    numbers[0] = product + numbers[1];
}
