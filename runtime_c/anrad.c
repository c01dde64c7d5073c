#include "runs.h"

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

void anrad_count_frames(const int32_t *stream, size_t count, int64_t *counts, int64_t *positions)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        end = end_of_equal(stream, start, count);
        for (size_t i = start; positions && i < end; i++)
            positions[i] = counts[stream[start]] + (int64_t)(i - start) + 1;
        counts[stream[start]] += (int64_t)(end - start);
    }
}

void anrad_look_up(const double *table, size_t size, const int32_t *codes, size_t count,
                   double *values, size_t stride)
{
    for (size_t i = 0; i < count; i++)
        values[i * stride] = table[(size_t)codes[i] < size ? (size_t)codes[i] : size - 1];
}
