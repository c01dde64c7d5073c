/* One verdict on one mix. judge.c includes this once for each instruction set.
 *
 * A mix has few kinds of call, so d^2 = |x|^2 + |w|^2 - 2 x.w is summed over those alone. Every
 * instruction set adds in the same order, and so gives the same result. */

typedef float KERNEL(vector) __attribute__((vector_size(4 * VECTOR_LANES), may_alias));
#define vector KERNEL(vector)

TARGET static float KERNEL(judge)(const anrad_judge *judge, const uint16_t *counts, uint32_t width)
{
    uint16_t present[ANRAD_MIX_WIDTH];
    const uint32_t kinds = list_present(counts, width, present);

    const float *rows[ANRAD_MIX_WIDTH];
    float weights[ANRAD_MIX_WIDTH];
    float length = 0, weighted = 0;
    uint32_t row_count = 0, calls = 0;
    for (uint32_t k = 0; k < kinds; k++) {
        const anrad_column column = judge->columns[present[k]];
        const uint32_t count = column.is_ignored ? 0 : counts[present[k]];
        const float value = judge->rooted[count];
        calls += count;
        length += value * value;
        weighted += column.relevance * value * value;
        rows[row_count] = judge->prototypes + (size_t)column.row * judge->prototype_count;
        weights[row_count] = column.relevance * value;
        row_count += column.row >= 0;
    }
    if (calls <= judge->doubt)
        return 0;

    const uint32_t count = judge->prototype_count;
    float products[ANRAD_MAX_PROTOTYPES] __attribute__((aligned(64)));
    for (size_t tile = 0; tile < count; tile += ANRAD_JUDGE_TILE) {
        enum { VECTORS = ANRAD_JUDGE_TILE / VECTOR_LANES };
        vector sums[VECTORS] = {0};
        for (uint32_t r = 0; r < row_count; r++)
            for (int v = 0; v < VECTORS; v++)
                sums[v] += weights[r] * ((const vector *)(rows[r] + tile))[v];
        memcpy(products + tile, sums, sizeof sums);
    }

    const float scale = -2 / sqrtf(length), size = weighted / length;
    float score;
    if (judge->readout == ANRAD_DISCRIMINANT) {
        float sums[LANES] = {0};
        for (size_t tile = 0; tile < count; tile += LANES)
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
            for (size_t lane = 0; lane < LANES; lane++) {
                const size_t j = tile + lane;
                const float squared = size + judge->sizes[j] + scale * products[j];
                sums[lane] += judge->terms[j] * sqrtf(fabsf(squared) + judge->softening);
            }
        score = judge->bias;
        for (size_t lane = 0; lane < LANES; lane++)
            score += sums[lane];
    } else {
        /* Floats that are not negative are ordered as their bits are, and those are vectorised. */
        int32_t least = INT32_MAX;
        for (size_t j = 0; j < count; j++) {
            const float squared = size + judge->sizes[j] + scale * products[j];
            const float_bits found = {fabsf(squared / 2 + judge->terms[j])};
            products[j] = found.value;
            least = found.bits < least ? found.bits : least;
        }
        score = (float_bits){.bits = least}.value;
        int32_t nearest = 0;
        for (int32_t j = 0; j < (int32_t)count; j++) {
            const int32_t found = products[j] == score ? j : 0;
            nearest = found > nearest ? found : nearest;
        }
        const float rises = excess(judge, (uint32_t)nearest, counts, present, kinds, -scale / 2);
        score = judge->readout == ANRAD_EXCESS ? rises : fabsf(score - RISES_LEFT_OUT * rises / 2);
    }
    return score * (1 - (float)judge->doubt / (float)calls);
}

#undef vector
#undef VECTOR_LANES
#undef KERNEL
#undef TARGET
