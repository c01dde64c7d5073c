/* Leaky buckets turn scores into incidents. Only an incident's first overflow is an alert. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "anrad.h"

#define BOTTOMLESS INT64_MAX

static void empty_buckets(anrad_stream *stream)
{
    stream->calm_needed = stream->settled_frames = stream->input_place = 0;
    for (int b = 0; b < ANRAD_MAX_BUCKETS; b++)
        stream->stretches[b].level = 0;
}

/* The incident goes on while any bucket keeps overflowing. A new one needs all-new evidence. */
static void follow_incident(anrad_stream *stream, const anrad_rule *rule, int64_t fill, double time)
{
    stream->calm_so_far++;
    for (uint32_t b = 0; b < rule->bucket_count; b++) {
        int64_t level = stream->stretches[b].level + fill - rule->leak[b];
        if (level > rule->capacity[b]) {
            level = rule->capacity[b];
            stream->calm_so_far = 0;
            stream->overflowed_at = time;
        }
        stream->stretches[b].level = level > 0 ? level : 0;
    }
    if (stream->calm_so_far >= stream->calm_needed)
        empty_buckets(stream);
}

static void keep_evidence(anrad_decider *decider, const anrad_frames *frames, size_t i,
                          uint32_t bucket, const uint16_t *row)
{
    const size_t features = decider->features, symbols = features * decider->window;
    const size_t place = (size_t)frames->stream[i] * ANRAD_MAX_BUCKETS + bucket;
    anrad_stretch *stretch = &decider->streams[frames->stream[i]].stretches[bucket];
    if (stretch->frames == 1) {
        stretch->first_row = frames->row[i];
        stretch->first_time = frames->time[i];
    }
    stretch->peak_row = frames->row[i];
    memcpy(decider->peak_windows + place * symbols, row + features - symbols,
           symbols * sizeof *row);
    memcpy(decider->peak_values + place * features, frames->values + i * features,
           features * sizeof(double));
}

/* The guard is the last bucket. Its capacity is that of the place where a settled stream's stretch
 * began, and none once the stretch holds a call that is forbidden there. */
static inline void guard(anrad_stream *stream, const anrad_guard *own, anrad_stretch *stretch,
                         int64_t symbol, int64_t score)
{
    if (stretch->frames == 1) {
        const int64_t further = stream->frames - stream->input_at - 1;
        const bool is_near = stream->input_place && further < own->reach;
        const bool is_settled = stream->settled_frames >= own->settling_frames;
        stream->place = !is_settled ? -1 : is_near ? stream->input_place + further : 0;
        stretch->capacity = is_settled ? own->capacities[stream->place] : BOTTOMLESS;
    }
    if (stretch->level > ANRAD_SCORE_ONE)
        stream->settled_frames = 0;
    if (stream->place < 0)
        return;
    if (stretch->level > own->highest_levels[stream->place])
        own->highest_levels[stream->place] = stretch->level;
    if (score > own->out_of_place) {
        symbol = symbol < own->symbol_count ? symbol : ANRAD_EMPTY; /* stands for any new call */
        own->met[symbol] |= 1u << stream->place;
        if (own->forbidden[symbol] >> stream->place & 1) {
            stretch->capacity = 0;
            stretch->peak_score = -1; /* so that this frame is the evidence */
        }
    }
}

size_t anrad_decide(anrad_decider *decider, const anrad_frames *frames, const uint16_t *scores,
                    const uint16_t *tape, const uint32_t *positions, size_t start)
{
    for (size_t i = start; i < frames->count; i++) {
        anrad_stream *stream = &decider->streams[frames->stream[i]];
        const anrad_rule *rule = &decider->rules[frames->network[i]];
        const int64_t score = scores[i];
        const int64_t fill = rule->gate < 0 ? score : score > rule->gate ? ANRAD_SCORE_ONE : 0;
        const bool is_guarded = rule->guard.symbol_count;
        const int64_t symbol = is_guarded ? (int64_t)frames->values[i] : 0;

        if (stream->network != frames->network[i] || frames->flags[i] & ANRAD_START) {
            stream->network = frames->network[i];
            empty_buckets(stream);
        }
        stream->frames++;
        stream->score_sum += score;
        stream->typical_sum += rule->typical;
        if (stream->calm_needed) {
            const double time = tape ? frames->time[i] : 0;
            /* A thread that has slept since does not go on with the same incident. */
            if (!is_guarded || !(time - stream->overflowed_at > rule->guard.calm_seconds)) {
                follow_incident(stream, rule, fill, time);
                if (frames->fullness && !stream->calm_so_far)
                    frames->fullness[i] = 1;
                continue;
            }
            empty_buckets(stream);
        }

        bool overflowed = false;
        for (uint32_t b = 0; b < rule->bucket_count; b++) {
            anrad_stretch *stretch = &stream->stretches[b];
            const int64_t level = stretch->level + fill - rule->leak[b];
            if (level <= 0) {
                stretch->level = 0;
                continue;
            }
            if (!stretch->level)
                *stretch = (anrad_stretch){.capacity = rule->capacity[b], .peak_score = -1};
            stretch->level = level;
            stretch->frames++;
            if (is_guarded && b + 1 == rule->bucket_count)
                guard(stream, &rule->guard, stretch, symbol, score);
            if (score > stretch->peak_score) {
                stretch->peak_score = score;
                if (tape)
                    keep_evidence(decider, frames, i, b, tape + positions[i]);
            }
            if (level > decider->highest_level[b])
                decider->highest_level[b] = level;
            if (frames->fullness)
                frames->fullness[i] =
                    fmaxf(frames->fullness[i], (float)level / (float)(stretch->capacity + 1));
            if (level > stretch->capacity) {
                overflowed = true;
                decider->overflowed = (int32_t)b;
            }
        }
        if (symbol < rule->guard.symbol_count && rule->guard.first_place[symbol]) {
            stream->input_place = rule->guard.first_place[symbol];
            stream->input_at = stream->frames;
        }
        stream->settled_frames++;
        if (overflowed) {
            /* What took long to show is not over after a short lull. */
            const int64_t took = stream->stretches[decider->overflowed].frames;
            stream->calm_needed = took > rule->calm_frames ? took : rule->calm_frames;
            stream->calm_so_far = 0;
            stream->overflowed_at = tape ? frames->time[i] : 0;
            return i;
        }
    }
    return frames->count;
}
