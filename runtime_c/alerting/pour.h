/* How every detector fills a bucket. */
#pragma once
#include <math.h>
#include <stdbool.h>

#include "buckets.h"

#define MUCH_STRONGER 3 /* times, for as many frames */
#define JUST_UNDER 0.999999f

/* One bucket of one frame's stream, and what it stands for. */
typedef struct {
    anrad_buckets *set;
    const anrad_frames *frames;
    size_t frame;
    anrad_bucket *bucket;
    int32_t index;
    int32_t signal;
    int32_t cause;
} channel;

static inline float higher(float first, float second)
{
    return first > second ? first : second;
}

static inline size_t stop_at(anrad_buckets *set, size_t frame)
{
    set->next = frame;
    set->has_enough = false;
    return set->count;
}

static inline double threshold_of(const channel *on)
{
    const size_t context = on->set->is_survey ? 0 : (size_t)on->frames->context[on->frame];
    return on->set->thresholds[context * on->set->signals + (size_t)on->signal];
}

static inline void begin_stretch(const channel *on)
{
    on->bucket->first_row = on->frames->row[on->frame];
    on->bucket->first_time = on->frames->time[on->frame];
    on->bucket->frames = 0;
    on->bucket->weight = 0;
}

static inline void give_evidence(const channel *on, int32_t state)
{
    const anrad_frames *frames = on->frames;
    anrad_bucket *bucket = on->bucket;
    anrad_buckets *set = on->set;
    const bool may_merge = set->merges && state == ANRAD_LASTING;
    anrad_evidence *last = may_merge && bucket->told < set->count ? &set->found[bucket->told] : NULL;
    if (last && last->state == state && last->stream == frames->stream[on->frame] &&
        last->cause == on->cause && last->last_row == bucket->first_row) {
        last->last_row = frames->row[on->frame];
        last->last_time = frames->time[on->frame];
        last->frames += bucket->frames;
        last->later += bucket->frames;
        return;
    }
    bucket->told = (uint32_t)set->count++;
    set->has_enough |= set->count >= set->enough || (set->stops_at_each && !may_merge);
    set->found[bucket->told] = (anrad_evidence){
        .frame = (int64_t)on->frame,
        .first_row = bucket->first_row,
        .last_row = frames->row[on->frame],
        .first_time = bucket->first_time,
        .last_time = frames->time[on->frame],
        .level = bucket->level,
        .weight = bucket->weight,
        .frames = bucket->frames,
        .stream = frames->stream[on->frame],
        .context = frames->context[on->frame],
        .signal = on->signal,
        .bucket = on->index,
        .cause = on->cause,
        .state = state,
    };
}

/* Adds to the level, which stays above 0. Says whether there is anything in the bucket. */
static inline bool add_level(const channel *on, float amount, float weight)
{
    anrad_bucket *bucket = on->bucket;
    const float level = bucket->level + amount;
    if (!(level > 0)) {
        bucket->level = 0;
        return false;
    }
    if (!bucket->level) {
        begin_stretch(on);
        bucket->peak = 0;
        bucket->is_full = false;
    }
    bucket->level = level;
    bucket->weight += weight;
    bucket->frames += bucket->frames < INT32_MAX;
    return true;
}

static inline bool overflows(const channel *on)
{
    anrad_bucket *bucket = on->bucket;
    const double threshold = threshold_of(on);
    float *fullness = on->frames->fullness;
    if (fullness)
        fullness[on->frame] = higher(fullness[on->frame], (float)(bucket->level / threshold));
    if (!(bucket->level > threshold))
        return false;
    if (on->set->is_survey && bucket->level > bucket->peak) {
        bucket->peak = bucket->level;
        give_evidence(on, 0);
    }
    return !on->set->is_survey;
}

/* Keeps an incident open, without a word for each frame. */
static inline bool is_time_to_tell_again(const channel *on)
{
    const anrad_buckets *set = on->set;
    const anrad_bucket *bucket = on->bucket;
    const double seconds = fabs(on->frames->time[on->frame] - bucket->first_time);
    return bucket->frames >= set->lasting_frames &&
           (isnan(seconds) ? bucket->frames * set->frame_seconds : seconds) >= set->lasting_seconds;
}

/* For a bucket that has one cause. It stays at its threshold while that lasts. */
static inline void pour(const channel *on, float amount, float weight, const float strengths[2])
{
    anrad_bucket *bucket = on->bucket;
    if (!add_level(on, amount, weight))
        return;
    float *fullest = &on->set->fullest[on->frames->stream[on->frame]];
    *fullest = higher(*fullest, (float)(bucket->level / threshold_of(on)));
    if (!overflows(on))
        return;
    const bool is_stronger = bucket->is_full && (strengths[0] > MUCH_STRONGER * bucket->strengths[0] ||
                                                 strengths[1] > MUCH_STRONGER * bucket->strengths[1]);
    bucket->stronger = is_stronger ? bucket->stronger + 1 : 0;
    const bool has_escalated = bucket->stronger == MUCH_STRONGER;
    if (!bucket->is_full || has_escalated || is_time_to_tell_again(on)) {
        const int32_t state = !bucket->is_full ? 0 : has_escalated ? ANRAD_ESCALATED : ANRAD_LASTING;
        give_evidence(on, state);
        begin_stretch(on);
        for (int n = 0; n < 2 && state != ANRAD_LASTING; n++)
            bucket->strengths[n] = strengths[n];
        bucket->stronger = 0;
        bucket->is_full = true;
    }
    bucket->level = (float)threshold_of(on) * JUST_UNDER;
}
