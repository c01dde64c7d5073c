/* The kernels are written once, and compiled for each instruction set at its own vector size. */
#include "dispatch.h"

#define KERNEL(name) name##_baseline
#define TARGET
#define VECTOR_LANES 8
#include "kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL(name) name##_avx2
#define TARGET __attribute__((target("avx2")))
#define VECTOR_LANES 16
#include "kernels.h"

#define KERNEL(name) name##_avx512
#define TARGET __attribute__((target("avx512bw")))
#define VECTOR_LANES 32
#include "kernels.h"
#endif

row_kernels anrad_kernels_for(int instructions)
{
    const int best = anrad_best_instructions();
    switch (instructions < best ? instructions : best) {
#ifdef __x86_64__
    case ANRAD_AVX512:
        return (row_kernels){sum_avx512, search_avx512, narrow_avx512};
    case ANRAD_AVX2:
        return (row_kernels){sum_avx2, search_avx2, narrow_avx2};
#endif
    default:
        return (row_kernels){sum_baseline, search_baseline, narrow_baseline};
    }
}
