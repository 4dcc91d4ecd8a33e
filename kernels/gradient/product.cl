// A matrix product in a fixed order of summation:
//
//   out[i * width + j] = sum over t < depth of
//       left[i * row_step + t * depth_step] * right[t * width + j]
//
// `width` is a multiple of 16. A work-item computes 4 rows × LANES columns. The first
// `turned_rows` rows are also written to turned[j * turned_rows + i].
#include "common/arithmetic.cl"

#define EACH_ROW UNROLLED for (uint row = 0; row < 4; row++)

kernel IN_GROUPS void product(const uint rows, const uint depth, const uint width,
                              global const float *restrict left, const uint left_start,
                              const uint row_step, const uint depth_step,
                              global const float *restrict right, global float *restrict out,
                              global float *restrict turned, const uint turned_rows) {
    const uint first = get_global_id(0) / (width / LANES) * 4;
    const uint column = get_global_id(0) % (width / LANES) * LANES;
    if (first >= rows) return;

    global const float *factors[4];
    floats sums[4];
    EACH_ROW {
        factors[row] = left + left_start + min(first + row, rows - 1) * row_step;
        sums[row] = 0.0f;
    }
    for (uint t = 0; t < depth; t++) {
        const floats line = READ(right, t * width + column);
        EACH_ROW multiply_add(sums[row], line, (floats)factors[row][(size_t)t * depth_step]);
    }
    EACH_ROW if (first + row < rows) WRITE(out, (first + row) * width + column) = sums[row];

    for (uint row = first; row < min(first + 4, turned_rows); row++)
        for (uint lane = column; lane < column + LANES; lane++)
            turned[lane * turned_rows + row] = out[row * width + lane];
}
