/* One loop, compiled for each instruction set at that set's own vector size. */
#include "excite.h"

#define DEFINE_SUM_ROWS(name, lanes)                                                         \
    static int16_t name(const int16_t *const *rows, uint32_t count, uint32_t width,          \
                        int16_t *sums)                                                       \
    {                                                                                        \
        typedef int16_t vector __attribute__((vector_size(2 * lanes), may_alias));           \
        vector best = {0};                                                                   \
        for (uint32_t at = 0; at < width; at += lanes) {                                     \
            vector sum = *(const vector *)(rows[0] + at);                                    \
            for (uint32_t k = 1; k < count; k++)                                             \
                sum += *(const vector *)(rows[k] + at);                                      \
            *(vector *)(sums + at) = sum;                                                    \
            const vector higher = sum > best;                                                \
            best = (sum & higher) | (best & ~higher);                                        \
        }                                                                                    \
        const int16_t *candidates = (const int16_t *)&best;                                  \
        int16_t largest = 0;                                                                 \
        _Pragma("GCC unroll 1") for (int lane = 0; lane < lanes; lane++)                     \
            largest = candidates[lane] > largest ? candidates[lane] : largest;               \
        return largest;                                                                      \
    }

DEFINE_SUM_ROWS(sum_rows_baseline, 8)

#ifdef __x86_64__
__attribute__((target("avx2"))) DEFINE_SUM_ROWS(sum_rows_avx2, 16)
__attribute__((target("avx512bw"))) DEFINE_SUM_ROWS(sum_rows_avx512, 32)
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

sum_rows_function *anrad_sum_rows_for(int instructions)
{
    const int best = anrad_best_instructions();
    switch (instructions < best ? instructions : best) {
#ifdef __x86_64__
    case ANRAD_AVX512:
        return sum_rows_avx512;
    case ANRAD_AVX2:
        return sum_rows_avx2;
#endif
    default:
        return sum_rows_baseline;
    }
}
