/* Pools the residuals, at two time scales, into a frame's score. It ranks, and never alerts. */
#pragma once
#include "row.h"

#define LEVEL_RATE 0.2f
#define CHANGE_RATE (1 / 3.0f)
#define FAST_RATE 0.5f
#define SLOW_RATE (1 / 30.0f)
#define HALF_SCORE 8  /* the evidence that scores one half; normal frames have about 2 */
#define STEPS 4096.0f /* of a unit, in fixed point */
#define LARGEST 500000.0f

/* Sums of integers are vectorised, and are the same in any order. */
INLINE int32_t fixed(float value)
{
    return (int32_t)(lower(value, LARGEST) * STEPS);
}

INLINE uint16_t score_row(const gauged_row *row, uint16_t network_score)
{
    const anrad_gauges *gauges = row->gauges;
    anrad_gauged *stream = row->stream;
    const float *standard = row->standard, *residuals = row->residuals;
    const float *caps = gauges->caps, *empties = gauges->empties;
    const float *level_factors = gauges->level_factors, *change_factors = gauges->change_factors;
    float *steady = memory(row, ANRAD_STEADY), *recent = memory(row, ANRAD_RECENT);
    float *level = reading(row, ANRAD_LEVEL), *change = reading(row, ANRAD_CHANGE);
    const int64_t run = gauges->is_ordered ? stream->run : 0;
    /* The level starts at 0, so that a stream's first frames are no noisier than later ones. */
    const float rate = gauges->is_ordered ? LEVEL_RATE : 1, kept = run ? 1 : 0;
    int64_t level_squares = 0, change_squares = 0;
    EACH_GAUGE(j, row) {
        /* Only the feature that is empty is blamed, not those that lean on it. */
        const float capped = residuals[j] != residuals[j] ? 0 : clamped(residuals[j], caps[j]);
        const float empty = empties[j], residual = standard[j] != standard[j] ? empty : capped;
        const float mean = kept * steady[j], step = kept * (residual - recent[j]);
        const float moved = mean + rate * (residual - mean);
        const float own_level = moved * level_factors[j], own_change = step * change_factors[j];
        steady[j] = moved;
        recent[j] = kept * (recent[j] + CHANGE_RATE * step) + (1 - kept) * residual;
        level[j] = own_level;
        change[j] = own_change;
        level_squares += fixed(own_level * own_level);
        change_squares += fixed(own_change * own_change);
    }
    const float mean = 1 / (STEPS * (float)row->count), share = 1 / (float)(run + 1);
    const float pooled = sqrtf((float)level_squares * mean) + sqrtf((float)change_squares * mean);
    const float evidence =
        gauges->weight * pooled + gauges->network_weight * (float)network_score / ANRAD_SCORE_ONE;
    stream->fast += higher(FAST_RATE, share) * (evidence - stream->fast);
    stream->slow += higher(SLOW_RATE, share) * (evidence - stream->slow);
    const float both = (stream->fast + stream->slow) / 2;
    const float score = both > 0 ? 1 - HALF_SCORE / (both + HALF_SCORE) : 0;
    stream->sum += score;
    return (uint16_t)(score * ANRAD_SCORE_ONE);
}
