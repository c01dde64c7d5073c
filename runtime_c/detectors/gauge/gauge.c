/* Takes each frame through the score, the control charts and the jumps. */
#include "charts.h"
#include "jumps.h"
#include "score.h"

#define ROOM ANRAD_MAX_GAUGES
#define HOURS_A_WEEK 168

INLINE void standardise(const anrad_gauger *gauger, const anrad_gauges *gauges, const double *values,
                        size_t lanes, float *restrict standard, float *restrict residuals)
{
    const size_t count = gauger->count;
    double picked[ROOM];
    if (count < gauger->features) {
        for (size_t j = 0; j < count; j++)
            picked[j] = values[gauges->features[j]];
        values = picked;
    }
    for (size_t j = 0; j < count; j++) {
        const double value = (values[j] - gauges->centres[j]) * gauges->factors[j];
        const double floored = value < -FARTHEST ? -FARTHEST : value;
        standard[j] = (float)(floored > FARTHEST ? FARTHEST : floored);
    }
    for (size_t j = 0; j < lanes; j++)
        residuals[j] = standard[j] - gauges->slopes[j] * standard[gauges->parents[j]];
}

INLINE const float *band_at(const anrad_gauges *gauges, size_t lanes, double time)
{
    if (!gauges->charts.bands || !(time >= 0 && time < 1e15))
        return NULL;
    return gauges->charts.bands + (size_t)time / 3600 % HOURS_A_WEEK * 2 * lanes;
}

/* After a gap the running means start afresh. What is known of drift and open faults stays. */
static void forget(const anrad_gauger *gauger, const gauged_row *row, int32_t slot, bool is_new)
{
    const size_t memories = is_new ? ANRAD_MEMORIES : ANRAD_SHIFT_BASELINE;
    memset(row->memories, 0, memories * row->lanes * sizeof(float));
    row->stream->run = 0;
    const anrad_buckets *set = gauger->buckets;
    if (set && is_new)
        memset(set->buckets + (size_t)slot * set->width, 0, set->width * sizeof(anrad_bucket));
}

INLINE size_t gauge(anrad_gauger *gauger, const anrad_frames *frames, uint16_t *scores,
                    float *readings, int32_t *places, size_t i)
{
    float standard[ROOM], residuals[ROOM], scratch[ROOM];
    anrad_buckets *set = gauger->buckets;
    const size_t count = gauger->count;
    const size_t lanes = (count + ANRAD_LANES - 1) / ANRAD_LANES * ANRAD_LANES;
    for (size_t j = count; j < lanes; j++)
        standard[j] = NAN;
    gauger->kept = i ? gauger->kept : 0;
    for (; i < frames->count && !(set && set->has_enough); i++) {
        const int32_t slot = frames->stream[i], context = frames->context[i];
        const anrad_gauges *gauges = &gauger->gauges[context];
        anrad_gauged *stream = &gauger->streams[slot];
        const gauged_row row = {count,
                                lanes,
                                gauges,
                                stream,
                                standard,
                                residuals,
                                band_at(gauges, lanes, frames->time[i]),
                                gauger->memories + (size_t)slot * ANRAD_MEMORIES * lanes,
                                readings + gauger->kept * ANRAD_READINGS * lanes};
        const bool is_new = !stream->frames || frames->flags[i] & ANRAD_START ||
                            (stream->context != context && !gauger->is_in_blocks);
        if (is_new || frames->flags[i])
            forget(gauger, &row, slot, is_new);
        stream->context = context;

        standardise(gauger, gauges, frames->values + i * gauger->features, lanes, standard, residuals);
        scores[i] = score_row(&row, scores[i]);
        chart_levels(&row, scratch);
        find_excused(&row, scratch);
        const float jump = follow_means(&row, scratch) ? measure_jump(&row) : 0;
        chart_steps(&row);
        bool is_kept = !set;
        if (set) {
            channel on = {set, frames, i, set->buckets + (size_t)slot * set->width, 0, 0, 0};
            if ((is_kept = stream->is_filling || is_any_out_of_control(&row)))
                stream->is_filling = fill_buckets(&row, on, scratch);
            on = (channel){set, frames, i, on.bucket + count, (int32_t)count, 1, 0};
            is_kept |= jump > threshold_of(&on);
            if (jump)
                tell_jump(&row, on, jump);
        }
        places[i] = is_kept ? (int32_t)gauger->kept++ : -1;
        stream->run++;
        stream->frames++;
    }
    return set ? stop_at(set, i) : 0;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static size_t gauge_avx2(anrad_gauger *gauger,
                                                         const anrad_frames *frames,
                                                         uint16_t *scores, float *readings,
                                                         int32_t *places, size_t start)
{
    return gauge(gauger, frames, scores, readings, places, start);
}
#endif

size_t anrad_gauge(anrad_gauger *gauger, const anrad_frames *frames, int instructions,
                   uint16_t *scores, float *readings, int32_t *places, size_t start)
{
#ifdef __x86_64__
    if (instructions >= ANRAD_AVX2 && anrad_best_instructions() >= ANRAD_AVX2)
        return gauge_avx2(gauger, frames, scores, readings, places, start);
#endif
    (void)instructions;
    return gauge(gauger, frames, scores, readings, places, start);
}
