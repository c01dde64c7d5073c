/* Leaky buckets turn scores into incidents. Only an incident's first overflow is an alert. */
#include <stdbool.h>
#include <string.h>

#include "anrad.h"

static void empty_buckets(anrad_stream *stream)
{
    stream->calm_needed = 0;
    for (int b = 0; b < ANRAD_MAX_BUCKETS; b++)
        stream->stretches[b].level = 0;
}

/* The incident goes on while any bucket keeps overflowing. A new one needs all-new evidence. */
static void follow_incident(anrad_stream *stream, const anrad_rule *rule, int64_t fill)
{
    stream->calm_so_far++;
    for (uint32_t b = 0; b < rule->bucket_count; b++) {
        int64_t level = stream->stretches[b].level + fill - rule->leak[b];
        if (level > rule->capacity[b]) {
            level = rule->capacity[b];
            stream->calm_so_far = 0;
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

size_t anrad_decide(anrad_decider *decider, const anrad_frames *frames, const uint16_t *scores,
                    const uint16_t *tape, const uint32_t *positions, size_t start)
{
    for (size_t i = start; i < frames->count; i++) {
        anrad_stream *stream = &decider->streams[frames->stream[i]];
        const anrad_rule *rule = &decider->rules[frames->network[i]];
        const int64_t score = scores[i];
        const int64_t fill = rule->gate < 0 ? score : score > rule->gate ? ANRAD_SCORE_ONE : 0;

        if (stream->network != frames->network[i] || frames->flags[i] & ANRAD_START) {
            stream->network = frames->network[i];
            empty_buckets(stream);
        }
        stream->frames++;
        stream->score_sum += score;
        stream->typical_sum += rule->typical;
        if (stream->calm_needed) {
            follow_incident(stream, rule, fill);
            continue;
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
                *stretch = (anrad_stretch){.peak_score = -1};
            stretch->level = level;
            stretch->frames++;
            if (score > stretch->peak_score) {
                stretch->peak_score = score;
                if (tape)
                    keep_evidence(decider, frames, i, b, tape + positions[i]);
            }
            if (level > decider->highest_level[b])
                decider->highest_level[b] = level;
            if (level > rule->capacity[b]) {
                overflowed = true;
                decider->overflowed = (int32_t)b;
            }
        }
        if (overflowed) {
            /* What took long to show is not over after a short lull. */
            const int64_t took = stream->stretches[decider->overflowed].frames;
            stream->calm_needed = took > rule->calm_frames ? took : rule->calm_frames;
            stream->calm_so_far = 0;
            return i;
        }
    }
    return frames->count;
}
