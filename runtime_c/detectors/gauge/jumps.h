/* How far a row is from its stream's recent rows, over all columns. */
#pragma once
#include "row.h"

#define LARGEST_JUMP 1000.0f
#define WILD_GATES 10   /* beyond which a cell drags its means no further */
#define WILD_SPREADS 30 /* the same for a first value */
#define TOLD_RATE 0.5f  /* of the means, so that the end of a fault is no jump */
#define JUMP_UNIT (8 << 16) /* a doubling of a column's size against both means, in fixed point */
#define JUMP_FRAMES 32      /* in which a jump that goes on is not told again */
#define SAME_JUMP_FRAMES 64

/* The bits of a float are a logarithm that is straight between powers of two. Integers add up the
 * same in any order, and so on any instruction set. */
INLINE int32_t fixed_log2(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits - (127 << 23)) >> 7;
}

/* What is usual at this hour, such as a nightly job or the return from one, cannot start a jump.
 * Nor can a fault that has been told. */
INLINE void find_excused(const gauged_row *row, float *is_excused)
{
    memcpy(is_excused, memory(row, ANRAD_IS_REPORTED), row->lanes * sizeof(float));
    if (!row->lows)
        return;
    const float *lows = row->lows, *highs = lows + row->lanes, *standard = row->standard;
    const float *usual = row->gauges->charts.usual_widths, *means = memory(row, ANRAD_VALUE_MEANS);
    EACH_GAUGE(j, row) {
        const float width = highs[j] - lows[j], centre = lows[j] + width / 2;
        const bool is_timely = fabsf(standard[j] - centre) < width;
        const bool is_return = fabsf(means[j] - centre) > width;
        is_excused[j] = is_timely & (is_return | (width > 2 * usual[j])) ? 1 : is_excused[j];
    }
}

/* Says whether enough cells are further from their means than noise takes them. */
INLINE bool follow_means(const gauged_row *row, const float *is_excused)
{
    const anrad_jumps *jumps = &row->gauges->jumps;
    const float *standard = row->standard, share = 1 / (float)(row->stream->run + 1);
    const float *is_reported = memory(row, ANRAD_IS_REPORTED);
    float *is_gated = reading(row, ANRAD_JUMP), *was_gated = memory(row, ANRAD_WAS_GATED);
    memset(is_gated, 0, row->lanes * sizeof(float));
    for (int m = 0; m < ANRAD_MEANS; m++) {
        const bool moves = jumps->rates[m] > 0;
        const float rate = moves * higher(jumps->rates[m], share), told_rate = moves * TOLD_RATE;
        const float doubt = sqrtf(1 + moves * 2 * share); /* a mean of few rows is noisy itself */
        const float *gates = jumps->gates + (size_t)m * row->lanes;
        float *means = memory(row, ANRAD_VALUE_MEANS + m), *out = reading(row, ANRAD_DEVIATIONS + m);
        EACH_GAUGE(j, row) {
            /* A mean of exactly 0 has had no value yet. */
            const float value = standard[j], mean = means[j];
            const bool is_first = (mean == 0) & moves, is_empty = value != value;
            const float deviation = is_first | is_empty ? 0 : value - mean;
            const float usual_move = rate * clamped(deviation, WILD_GATES * gates[j]);
            const float moved = mean + (is_reported[j] ? told_rate * deviation : usual_move);
            const float gate = doubt * gates[j] * noise_factor(row, j);
            means[j] = is_first & !is_empty ? clamped(value, WILD_SPREADS) + TINY : moved;
            out[j] = deviation;
            is_gated[j] = fabsf(deviation) > gate ? 1 - is_excused[j] : is_gated[j];
        }
    }
    int32_t cells = 0;
    EACH_GAUGE(j, row) {
        cells += (int32_t)(is_gated[j] * (1 + was_gated[j]));
        was_gated[j] = is_gated[j];
        is_gated[j] = 0;
    }
    return cells >= jumps->fewest_cells;
}

/* Adds up log(1 + z^4), so that many columns that move outweigh one that is spiky. */
INLINE float measure_jump(const gauged_row *row)
{
    const anrad_jumps *jumps = &row->gauges->jumps;
    const float *deviations = reading(row, ANRAD_DEVIATIONS);
    const float *is_reported = memory(row, ANRAD_IS_REPORTED);
    float *parts = reading(row, ANRAD_JUMP);
    int64_t sum = 0;
    EACH_GAUGE(j, row) {
        float product = 1;
        for (size_t m = 0, n = j; m < ANRAD_MEANS; m++, n += row->lanes) {
            const float rise = jumps->rises[n], fall = jumps->falls[n];
            const float scale = deviations[n] > 0 ? rise : fall;
            const float size = lower(fabsf(deviations[n]) / scale, LARGEST_JUMP);
            product *= 1 + size * size * (size * size);
        }
        const int32_t part = is_reported[j] ? 0 : fixed_log2(product);
        parts[j] = (float)part / JUMP_UNIT;
        sum += part;
    }
    return (float)sum / JUMP_UNIT;
}

/* A jump does not add up over rows, so its bucket holds only the level that was last told. */
static void tell_jump(const gauged_row *row, channel on, float level)
{
    const bool stands_alone = !row->gauges->jumps.rates[0];
    anrad_gauged *stream = row->stream;
    const float threshold = (float)threshold_of(&on), *parts = reading(row, ANRAD_JUMP);
    if (on.frames->fullness)
        on.frames->fullness[on.frame] = higher(on.frames->fullness[on.frame], level / threshold);
    const int64_t since = stream->jumped_at ? stream->frames + 1 - stream->jumped_at : INT64_MAX;
    const bool goes_on = since < JUMP_FRAMES && !stands_alone;
    if (level <= threshold || (goes_on && level <= (on.set->is_survey ? 1 : 2) * on.bucket->level))
        return;
    const float *is_gated = memory(row, ANRAD_WAS_GATED);
    size_t worst = 0;
    for (size_t j = 0; j < row->count; j++)
        worst = is_gated[j] * parts[j] > is_gated[worst] * parts[worst] ? j : worst;
    if (stands_alone || since > SAME_JUMP_FRAMES || parts[stream->jump_cause] < parts[worst] / 2)
        stream->jump_cause = (int32_t)worst;
    if (!goes_on || !on.set->is_survey) {
        begin_stretch(&on);
        stream->jumped_at = stream->frames + 1;
    }
    on.bucket->level = level;
    on.bucket->weight = 1;
    on.bucket->frames = 1;
    on.cause = stream->jump_cause;
    give_evidence(&on, 0);
}
