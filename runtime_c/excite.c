/* The kernels are written once, and compiled for each instruction set at its own vector size. */
#include "excite.h"

#define DEFINE_KERNELS(name, lanes, target)                                                      \
    target static inline int16_t sum_##name(const int16_t *const *rows, uint32_t count,          \
                                            uint32_t from, uint32_t to, int16_t *sums)           \
    {                                                                                            \
        typedef int16_t vector __attribute__((vector_size(2 * lanes), may_alias));               \
        vector best = {0};                                                                       \
        for (uint32_t at = from; at < to; at += lanes) {                                         \
            vector sum = *(const vector *)(rows[0] + at);                                        \
            for (uint32_t k = 1; k < count; k++)                                                 \
                sum += *(const vector *)(rows[k] + at);                                          \
            *(vector *)(sums + at - from) = sum;                                                 \
            const vector higher = sum > best;                                                    \
            best = (sum & higher) | (best & ~higher);                                            \
        }                                                                                        \
        const int16_t *candidates = (const int16_t *)&best;                                      \
        int16_t largest = 0;                                                                     \
        _Pragma("GCC unroll 1") for (int lane = 0; lane < lanes; lane++)                         \
            largest = candidates[lane] > largest ? candidates[lane] : largest;                   \
        return largest;                                                                          \
    }                                                                                            \
                                                                                                 \
    target static int16_t search_##name(const int16_t *const *rows, uint32_t count,              \
                                        const int16_t *bounds, uint32_t tiles, int16_t best)     \
    {                                                                                            \
        _Alignas(2 * LANES) int16_t sums[LANES];                                                 \
        for (uint32_t group = 0; group < tiles; group += LANES) {                                \
            if (sum_##name(&bounds, 1, group, group + LANES, sums) <= best)                      \
                continue;                                                                        \
            /* Listed first, with no branch, so that the tiles' loads overlap. */                \
            uint32_t open[LANES], open_count = 0;                                                \
            for (uint32_t tile = group; tile < group + LANES; tile++) {                          \
                open[open_count] = tile * LANES;                                                 \
                open_count += bounds[tile] > best;                                               \
            }                                                                                    \
            for (uint32_t i = 0; i < open_count; i++) {                                          \
                const int16_t largest = sum_##name(rows, count, open[i], open[i] + LANES, sums); \
                best = largest > best ? largest : best;                                          \
            }                                                                                    \
        }                                                                                        \
        return best;                                                                             \
    }

DEFINE_KERNELS(baseline, 8, )

#ifdef __x86_64__
DEFINE_KERNELS(avx2, 16, __attribute__((target("avx2"))))
DEFINE_KERNELS(avx512, 32, __attribute__((target("avx512bw"))))
#endif

int anrad_best_instructions(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw"))
        return ANRAD_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return ANRAD_AVX2;
#endif
    return ANRAD_BASELINE;
}

row_kernels anrad_kernels_for(int instructions)
{
    const int best = anrad_best_instructions();
    switch (instructions < best ? instructions : best) {
#ifdef __x86_64__
    case ANRAD_AVX512:
        return (row_kernels){sum_avx512, search_avx512};
    case ANRAD_AVX2:
        return (row_kernels){sum_avx2, search_avx2};
#endif
    default:
        return (row_kernels){sum_baseline, search_baseline};
    }
}
