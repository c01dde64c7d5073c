/* Recall for a lexicon of few symbols, as a binned number is: every symbol is tried, with no
 * branch that depends on the input. kernels.h includes this once for each instruction set. */

#define SHORT_LANES (VECTOR_LANES < 16 ? VECTOR_LANES : 16) /* sixteen bins fill one vector */
typedef int16_t KERNEL(shorts) __attribute__((vector_size(2 * SHORT_LANES), may_alias));
#define shorts KERNEL(shorts)

#if VECTOR_LANES >= 16
TARGET static inline shorts KERNEL(higher_shorts)(shorts first, shorts second)
{
    return (shorts)_mm256_max_epi16((__m256i)first, (__m256i)second);
}

TARGET static inline int32_t KERNEL(largest_short)(shorts lanes)
{
    const __m256i all = (__m256i)lanes;
    const __m128i half = _mm_max_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
    return INT16_MAX - (uint16_t)_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_sub_epi16(_mm_set1_epi16(INT16_MAX), half)));
}
#else
static inline shorts KERNEL(higher_shorts)(shorts first, shorts second)
{
    return KERNEL(higher)(first, second);
}

static inline int32_t KERNEL(largest_short)(shorts lanes)
{
    return KERNEL(largest)(lanes);
}
#endif

/* Inlined for constant `supports` and `width`, so that its loops are unrolled. */
TARGET static inline __attribute__((always_inline)) void KERNEL(excite)(
    const lexicon *lex, const uint16_t *const *frames, const int32_t *symbols, uint32_t count,
    const uint32_t supports, const uint32_t width, int32_t *restrict highest,
    int32_t *restrict observed)
{
    /* Room in front for the symbols that are no symbol. */
    int16_t room[SHORT_LANES + NARROW] __attribute__((aligned(32)));
    int16_t *sums = room + SHORT_LANES;
    sums[UNSEEN] = sums[UNTESTED] = 0;
    const int16_t *dense = lex->dense;
    for (uint32_t i = 0; i < count; i++) {
        const int16_t *rows[ANRAD_MAX_SUPPORTS];
        for (uint32_t k = 0; k < supports; k++) {
            const uint32_t symbol = frames[i][lex->tables.supports[k].offset];
            const uint32_t known = symbol < lex->tables.supports[k].known ? symbol : ANRAD_ABSENT;
            rows[k] = dense + lex->offsets[lex->first_row[k] + known];
        }
        shorts best = {0};
        for (size_t at = 0; at < width; at += SHORT_LANES) {
            shorts sum = *(const shorts *)(dense + at);
            for (uint32_t k = 0; k < supports; k++)
                sum += *(const shorts *)(rows[k] + at);
            *(shorts *)(sums + at) = sum;
            best = KERNEL(higher_shorts)(best, sum);
        }
        highest[i] = KERNEL(largest_short)(best);
        observed[i] = sums[symbols[i]];
    }
}

TARGET static void KERNEL(narrow)(const lexicon *original, const uint16_t *const *frames,
                                  const int32_t *symbols, uint32_t count, uint32_t *restrict totals)
{
    /* Copies, which the compiler knows that no store can change. */
    lexicon lex = *original;
    anrad_cell cells[ANRAD_MAX_SUPPORTS];
    const uint32_t supports = lex.tables.support_count, width = lex.tables.symbol_count;
    for (uint32_t k = 0; k < supports; k++)
        cells[k] = lex.tables.supports[k];
    lex.tables.supports = cells;

    int32_t highest[GROUP], observed[GROUP];
#define EXCITE(supports, width) \
    KERNEL(excite)(&lex, frames, symbols, count, supports, width, highest, observed)
    const int fits = width && width <= 16;
    if (supports == 0 && fits)
        EXCITE(0, 16);
    else if (supports == 2)
        fits ? EXCITE(2, 16) : EXCITE(2, width);
    else if (supports == 5)
        fits ? EXCITE(5, 16) : EXCITE(5, width);
    else
        EXCITE(supports, width);
#undef EXCITE
    /* In double precision the quotient's whole part is exact, and unlike integers it is vectorised. */
    for (size_t i = 0; i < count; i++) {
        const int32_t short_by = (highest[i] - observed[i]) & -(symbols[i] != UNTESTED);
        const double share = (double)(short_by * ANRAD_SCORE_ONE) / (highest[i] + !highest[i]);
        totals[i] += (uint32_t)(int32_t)share;
    }
}

#undef shorts
#undef SHORT_LANES
