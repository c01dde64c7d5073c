/* Follows each number's residual at two time scales, and pools them into a frame's score. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "../../alerting/pour.h"
#include "gauge.h"

#define LEVEL_RATE 0.2f
#define CHANGE_RATE (1 / 3.0f)
#define FAST_RATE 0.5f
#define SLOW_RATE (1 / 30.0f)
#define HALF_SCORE 8 /* the evidence that scores one half; normal frames have about 2 */
#define LEAK (1 / 3.0f)
#define USUAL_SPREADS 2.0f /* from its centre, within which a value says nothing by itself */
#define FARTHEST 1e9
#define STEPS 4096.0f /* of a unit, in fixed point */
#define LARGEST 500000.0f
#define ROOM ANRAD_MAX_GAUGES

static inline __attribute__((always_inline)) void find_residuals(const anrad_gauges *gauges,
                                                                 const double *row, size_t features,
                                                                 float *restrict standard,
                                                                 float *restrict uncapped,
                                                                 float *restrict residuals)
{
    float parent[ROOM];
    const size_t count = gauges->count;
    double picked[ROOM];
    if (count < features) {
        for (size_t j = 0; j < count; j++)
            picked[j] = row[gauges->features[j]];
        row = picked;
    }
    for (size_t j = 0; j < count; j++) {
        const double value = (row[j] - gauges->centres[j]) * gauges->factors[j];
        const double floored = value < -FARTHEST ? -FARTHEST : value;
        standard[j] = (float)(floored > FARTHEST ? FARTHEST : floored);
    }
    for (size_t j = 0; j < count; j++)
        parent[j] = standard[gauges->parents[j]];
    for (size_t j = 0; j < count; j++) {
        const float residual = standard[j] - gauges->slopes[j] * parent[j];
        const float cap = gauges->caps[j], empty = gauges->empties[j];
        const float capped = residual > cap ? cap : residual < -cap ? -cap : residual;
        uncapped[j] = residual;
        /* Only the feature that is empty is blamed, not those that lean on it. */
        residuals[j] = standard[j] != standard[j] ? empty : residual != residual ? 0 : capped;
    }
}

/* Sums and maxima of integers are vectorised, and are the same in any order. */
static inline int32_t fixed(float value)
{
    return (int32_t)((value < LARGEST ? value : LARGEST) * STEPS);
}

/* A row fills a gauge's bucket by the number of times that it doubles the limit. */
static bool fill_buckets(anrad_buckets *set, const anrad_frames *frames, size_t i,
                         const anrad_gauges *gauges, const float *level, const float *standard,
                         const float *uncapped, float pooled)
{
    anrad_bucket *bucket = set->buckets + (size_t)frames->stream[i] * set->width;
    bool is_filling = false;
    for (int32_t j = 0; j <= (int32_t)gauges->count; j++, bucket++) {
        const bool is_pooled = j == (int32_t)gauges->count;
        const float limit = is_pooled ? gauges->pooled_limit : gauges->limits[j];
        const float size = is_pooled ? (pooled < 2 * limit ? pooled : 2 * limit) : fabsf(level[j]);
        bucket->level = frames->flags[i] ? 0 : bucket->level;
        if (size <= limit && !bucket->level)
            continue;
        const float excess = size > limit ? log2f(size / limit) : 0;
        const channel on = {set, frames, i, bucket, j, is_pooled, j};
        /* A parent's fault holds a residual high, so the value itself is watched as well. */
        float strengths[2] = {0};
        if (!is_pooled) {
            strengths[0] = fabsf(uncapped[j]);
            strengths[1] = isnan(standard[j]) ? (float)FARTHEST : higher(fabsf(standard[j]), USUAL_SPREADS);
        }
        pour(&on, (excess - LEAK) / (1 - LEAK), 1, strengths);
        is_filling |= bucket->level > 0;
    }
    return is_filling;
}

static inline __attribute__((always_inline)) size_t gauge(const anrad_gauger *gauger,
                                                          const anrad_frames *frames,
                                                          uint16_t *scores, float *levels,
                                                          float *changes, size_t i)
{
    float standard[ROOM], residuals[ROOM], uncapped[ROOM], unwanted[ROOM];
    anrad_buckets *set = gauger->buckets;
    for (; i < frames->count && !(set && set->has_enough); i++) {
        const anrad_gauges gauges = gauger->gauges[frames->context[i]];
        const size_t count = gauges.count;
        anrad_gauged *stream = &gauger->streams[frames->stream[i]];
        float *restrict steady = gauger->means + (size_t)frames->stream[i] * 2 * count;
        float *restrict recent = steady + count;
        const double *row = frames->values + i * gauger->features;
        find_residuals(&gauges, row, gauger->features, standard, uncapped, residuals);
        if (!stream->run || !gauges.is_ordered || frames->flags[i] ||
            stream->context != frames->context[i]) {
            /* The level starts at 0, so that a stream's first frames are no noisier than later. */
            memset(steady, 0, count * sizeof *steady);
            memcpy(recent, residuals, count * sizeof *recent);
            stream->run = 0;
            stream->context = frames->context[i];
        }

        const float rate = gauges.is_ordered ? LEVEL_RATE : 1;
        float *restrict level = levels + i * count;
        float *restrict change = changes ? changes + i * count : unwanted;
        int64_t level_squares = 0, change_squares = 0;
        int32_t loudest = 0;
#pragma GCC ivdep
        for (size_t j = 0; j < count; j++) {
            steady[j] += rate * (residuals[j] - steady[j]);
            level[j] = steady[j] * gauges.level_factors[j];
            change[j] = (residuals[j] - recent[j]) * gauges.change_factors[j];
            recent[j] += CHANGE_RATE * (residuals[j] - recent[j]);
            level_squares += fixed(level[j] * level[j]);
            change_squares += fixed(change[j] * change[j]);
            const int32_t loudness = fixed(fabsf(level[j]) / gauges.limits[j]);
            loudest = loudness > loudest ? loudness : loudest;
        }
        const float mean = 1 / (STEPS * (float)count), pooled = sqrtf((float)level_squares * mean);
        if (set && (stream->is_filling || loudest > STEPS || pooled > gauges.pooled_limit))
            stream->is_filling = fill_buckets(set, frames, i, &gauges, level, standard, uncapped, pooled);
        const float evidence = gauges.weight * (pooled + sqrtf((float)change_squares * mean)) +
                               gauges.network_weight * (float)scores[i] / ANRAD_SCORE_ONE;
        const float share = 1 / (float)++stream->run;
        stream->fast += higher(FAST_RATE, share) * (evidence - stream->fast);
        stream->slow += higher(SLOW_RATE, share) * (evidence - stream->slow);
        const float both = (stream->fast + stream->slow) / 2;
        const float score = both > 0 ? 1 - HALF_SCORE / (both + HALF_SCORE) : 0;
        scores[i] = (uint16_t)(score * ANRAD_SCORE_ONE);
        stream->sum += score;
        stream->frames++;
    }
    return set ? stop_at(set, i) : 0;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static size_t gauge_avx2(const anrad_gauger *gauger,
                                                         const anrad_frames *frames,
                                                         uint16_t *scores, float *levels,
                                                         float *changes, size_t start)
{
    return gauge(gauger, frames, scores, levels, changes, start);
}
#endif

size_t anrad_gauge(const anrad_gauger *gauger, const anrad_frames *frames, int instructions,
                   uint16_t *scores, float *levels, float *changes, size_t start)
{
#ifdef __x86_64__
    if (instructions >= ANRAD_AVX2 && anrad_best_instructions() >= ANRAD_AVX2)
        return gauge_avx2(gauger, frames, scores, levels, changes, start);
#endif
    (void)instructions;
    return gauge(gauger, frames, scores, levels, changes, start);
}
