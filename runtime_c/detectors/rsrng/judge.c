/* Scores mixes by their distances to prototypes. The kernel is compiled for each instruction set. */
#include <math.h>
#include <string.h>

#include "rsrng.h"

#define RISES_LEFT_OUT 0.95f /* of a shortfall */
#define LANES 16 /* partial sums of a discriminant */

typedef union {
    float value;
    int32_t bits;
} float_bits;

static inline uint32_t list_present(const uint16_t *counts, uint32_t width, uint16_t *present)
{
    uint32_t kinds = 0;
    for (uint32_t first = 0; first < width; first += 64) {
        /* A byte for each column, then a bit: far fewer steps than a test of each column. */
        uint8_t is_present[64];
        for (uint32_t column = 0; column < 64; column++)
            is_present[column] = counts[(size_t)first + column] != 0;
        uint64_t bits = 0;
        for (uint32_t part = 0; part < 64; part += 8) {
            uint64_t bytes;
            memcpy(&bytes, is_present + part, sizeof bytes);
            bits |= (bytes * 0x0102040810204080 >> 56) << part;
        }
        for (; bits; bits &= bits - 1)
            present[kinds++] = (uint16_t)(first + (uint32_t)__builtin_ctzll(bits));
    }
    return kinds;
}

/* The part of the squared distance to one prototype that comes from calls which rose. */
static inline float excess(const anrad_judge *judge, uint32_t prototype, const uint16_t *counts,
                           const uint16_t *present, uint32_t kinds, float scale)
{
    float sum = 0;
    for (uint32_t k = 0; k < kinds; k++) {
        const anrad_column column = judge->columns[present[k]];
        const size_t at = (size_t)column.row * judge->prototype_count + prototype;
        const float usual = column.row < 0 ? 0 : judge->prototypes[at];
        const float rise = judge->rooted[counts[present[k]]] * scale - usual;
        sum += rise > 0 && !column.is_ignored ? column.relevance * rise * rise : 0;
    }
    return sum;
}

#define KERNEL(name) name##_baseline
#define TARGET
#define VECTOR_LANES 4
#include "judge_kernel.h"

#ifdef __x86_64__
#define KERNEL(name) name##_avx2
#define TARGET __attribute__((target("avx2")))
#define VECTOR_LANES 8
#include "judge_kernel.h"

#define KERNEL(name) name##_avx512
#define TARGET __attribute__((target("avx512bw")))
#define VECTOR_LANES 16
#include "judge_kernel.h"
#endif

void anrad_judge_mixes(const anrad_judge *judges, const int32_t *which, const uint16_t *counts,
                       size_t count, uint32_t width, int instructions, float *scores)
{
    float (*const kernels[])(const anrad_judge *, const uint16_t *, uint32_t) = {
        judge_baseline,
#ifdef __x86_64__
        judge_avx2,
        judge_avx512,
#endif
    };
    const int best = anrad_best_instructions();
    const int chosen = instructions < best ? instructions : best;
    for (size_t i = 0; i < count; i++) {
        const uint16_t *mix = counts + i * ANRAD_MIX_WIDTH;
        /* Only the front of each mix is read, which the processor does not foresee. */
        for (uint32_t column = 0; i + 2 < count && column < width; column += 32)
            __builtin_prefetch(mix + 2 * ANRAD_MIX_WIDTH + column);
        scores[i] = which[i] < 0 ? 0 : kernels[chosen](&judges[which[i]], mix, width);
    }
}
