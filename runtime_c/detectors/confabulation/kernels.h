/* The vector kernels. dispatch.c includes this once for each instruction set, with KERNEL(name)
 * naming its copies, TARGET selecting it, and VECTOR_LANES its own vector size. */

typedef int16_t KERNEL(vector) __attribute__((vector_size(2 * VECTOR_LANES), may_alias));
#define vector KERNEL(vector)

TARGET static inline vector KERNEL(sum_at)(const int16_t *const *rows, uint32_t count, uint32_t at)
{
    vector sum = *(const vector *)(rows[0] + at);
    for (uint32_t k = 1; k < count; k++)
        sum += *(const vector *)(rows[k] + at);
    return sum;
}

TARGET static inline vector KERNEL(higher)(vector first, vector second)
{
    const vector is_first = first > second;
    return (first & is_first) | (second & ~is_first);
}

TARGET static inline int16_t KERNEL(largest)(vector lanes)
{
    const int16_t *candidates = (const int16_t *)&lanes;
    int16_t largest = 0;
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
    for (int lane = 0; lane < VECTOR_LANES; lane++)
        largest = candidates[lane] > largest ? candidates[lane] : largest;
    return largest;
}

TARGET static int16_t KERNEL(sum)(const int16_t *const *rows, uint32_t count, uint32_t from,
                                  uint32_t to, int16_t *sums)
{
    vector best = {0};
    for (uint32_t at = from; at < to; at += VECTOR_LANES) {
        const vector sum = KERNEL(sum_at)(rows, count, at);
        *(vector *)(sums + at - from) = sum;
        best = KERNEL(higher)(sum, best);
    }
    return KERNEL(largest)(best);
}

TARGET static int16_t KERNEL(search)(const int16_t *const *rows, uint32_t count,
                                     const int16_t *bounds, uint32_t tiles, int16_t best)
{
    for (uint32_t group = 0; group < tiles; group += VECTOR_LANES) {
        if (KERNEL(largest)(*(const vector *)(bounds + group)) <= best)
            continue;
        /* Listed first, with no branch, so that the tiles' loads overlap. */
        uint32_t open[VECTOR_LANES], open_count = 0;
        for (uint32_t tile = group; tile < group + VECTOR_LANES; tile++) {
            open[open_count] = tile * LANES;
            open_count += bounds[tile] > best;
        }
        vector found = {0};
        for (uint32_t i = 0; i < open_count; i++)
            for (uint32_t lane = 0; lane < LANES; lane += VECTOR_LANES)
                found = KERNEL(higher)(KERNEL(sum_at)(rows, count, open[i] + lane), found);
        const int16_t largest = KERNEL(largest)(found);
        best = largest > best ? largest : best;
    }
    return best;
}

#include "narrow_kernel.h"

#undef vector
#undef KERNEL
#undef TARGET
#undef VECTOR_LANES
