/* Follows each number's residual at two time scales, and pools them into a frame's score. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "anrad.h"

#define LEVEL_RATE 0.2f
#define CHANGE_RATE (1 / 3.0f)
#define FAST_RATE 0.5f
#define SLOW_RATE (1 / 30.0f)
#define HALF_SCORE 8 /* the evidence that scores one half; normal frames have about 2 */
#define FARTHEST 1e9
#define STEPS 4096.0f /* of a unit, in fixed point */
#define LARGEST 500000.0f
#define ROOM ANRAD_MAX_GAUGES

static inline float higher(float first, float second)
{
    return first > second ? first : second;
}

static inline __attribute__((always_inline)) void find_residuals(const anrad_gauges *own,
                                                                 const double *row, size_t features,
                                                                 float *restrict residuals)
{
    float standard[ROOM], parent[ROOM];
    const size_t count = own->count;
    double picked[ROOM];
    if (count < features) {
        for (size_t j = 0; j < count; j++)
            picked[j] = row[own->features[j]];
        row = picked;
    }
    for (size_t j = 0; j < count; j++) {
        const double value = (row[j] - own->centres[j]) * own->factors[j];
        const double floored = value < -FARTHEST ? -FARTHEST : value;
        standard[j] = (float)(floored > FARTHEST ? FARTHEST : floored);
    }
    for (size_t j = 0; j < count; j++)
        parent[j] = standard[own->parents[j]];
    for (size_t j = 0; j < count; j++) {
        const float residual = standard[j] - own->slopes[j] * parent[j];
        const float cap = own->caps[j], empty = own->empties[j];
        const float capped = residual > cap ? cap : residual < -cap ? -cap : residual;
        /* Only the feature that is empty is blamed, not those that lean on it. */
        residuals[j] = standard[j] != standard[j] ? empty : residual != residual ? 0 : capped;
    }
}

/* Sums and maxima of integers are vectorised, and are the same in any order. */
static inline int32_t fixed(float value)
{
    return (int32_t)((value < LARGEST ? value : LARGEST) * STEPS);
}

static inline __attribute__((always_inline)) void gauge(const anrad_gauger *gauger,
                                                        const anrad_frames *frames,
                                                        uint16_t *scores, float *levels,
                                                        float *changes, float *excess)
{
    float residuals[ROOM], unwanted[ROOM];
    for (size_t i = 0; i < frames->count; i++) {
        const anrad_gauges own = gauger->gauges[frames->network[i]];
        const size_t count = own.count;
        anrad_gauged *stream = &gauger->streams[frames->stream[i]];
        float *restrict steady = gauger->means + (size_t)frames->stream[i] * 2 * count;
        float *restrict recent = steady + count;
        find_residuals(&own, frames->values + i * gauger->features, gauger->features, residuals);
        if (!stream->run || !own.is_ordered || frames->flags[i] ||
            stream->network != frames->network[i]) {
            /* The level starts at 0, so that a stream's first frames are no noisier than later. */
            memset(steady, 0, count * sizeof *steady);
            memcpy(recent, residuals, count * sizeof *recent);
            stream->run = 0;
            stream->network = frames->network[i];
        }

        const float rate = own.is_ordered ? LEVEL_RATE : 1;
        float *restrict level = levels + i * count;
        float *restrict change = changes ? changes + i * count : unwanted;
        int64_t level_squares = 0, change_squares = 0;
        int32_t loudest = 0;
#pragma GCC ivdep
        for (size_t j = 0; j < count; j++) {
            steady[j] += rate * (residuals[j] - steady[j]);
            level[j] = steady[j] * own.level_factors[j];
            change[j] = (residuals[j] - recent[j]) * own.change_factors[j];
            recent[j] += CHANGE_RATE * (residuals[j] - recent[j]);
            level_squares += fixed(level[j] * level[j]);
            change_squares += fixed(change[j] * change[j]);
            const int32_t loudness = fixed(fabsf(level[j]) / own.limits[j]);
            loudest = loudness > loudest ? loudness : loudest;
        }
        const float mean = 1 / (STEPS * (float)count), pooled = sqrtf((float)level_squares * mean);
        const float over = higher(pooled < 2 * own.pooled_limit ? pooled / own.pooled_limit : 2,
                                  (float)loudest / STEPS);
        excess[i] = over > 1 ? log2f(over) : 0;

        const float evidence = own.weight * (pooled + sqrtf((float)change_squares * mean)) +
                               own.network_weight * (float)scores[i] / ANRAD_SCORE_ONE;
        const float share = 1 / (float)++stream->run;
        stream->fast += higher(FAST_RATE, share) * (evidence - stream->fast);
        stream->slow += higher(SLOW_RATE, share) * (evidence - stream->slow);
        const float both = (stream->fast + stream->slow) / 2;
        const float score = both > 0 ? 1 - HALF_SCORE / (both + HALF_SCORE) : 0;
        scores[i] = (uint16_t)(score * ANRAD_SCORE_ONE);
        stream->sum += score;
        stream->frames++;
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void gauge_avx2(const anrad_gauger *gauger,
                                                       const anrad_frames *frames, uint16_t *scores,
                                                       float *levels, float *changes, float *excess)
{
    gauge(gauger, frames, scores, levels, changes, excess);
}
#endif

void anrad_gauge(const anrad_gauger *gauger, const anrad_frames *frames, int instructions,
                 uint16_t *scores, float *levels, float *changes, float *excess)
{
#ifdef __x86_64__
    if (instructions >= ANRAD_AVX2 && anrad_best_instructions() >= ANRAD_AVX2) {
        gauge_avx2(gauger, frames, scores, levels, changes, excess);
        return;
    }
#endif
    (void)instructions;
    gauge(gauger, frames, scores, levels, changes, excess);
}
