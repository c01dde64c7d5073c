/* Adds the network's scores up to evidence, and blames each odd frame on a cause. */
#include <string.h>

#include "../../alerting/pour.h"
#include "../../runs.h"
#include "confabulation.h"

#define INPUT_REACH 4 /* frames after an input call, in which a stretch counts as following it */
#define SETTLING_FRAMES 16
#define PATIENCE 64   /* frames without a cause, after which it needs new evidence */
#define SPOILED_FRAMES 4 /* whose windows hold one housekeeping call in a lexicon */
#define USUAL_WEIGHT 0.125f /* of a frame that only puts usual calls in a new order */
#define LAG_BITS 5
#define LAST_LAG 31
#define EXPLAINED (-1)

typedef struct {
    const anrad_decider *decider;
    const anrad_frames *frames;
    size_t frame;
    anrad_stream *stream;
    const anrad_rule *rule;
    const uint16_t *row;
    anrad_bucket *buckets;
    const double *thresholds;
    ptrdiff_t *unkept; /* for each bucket, the frame of a peak whose window is yet to be copied */
} moment;

static inline channel channel_of(const moment *now, int32_t index, int32_t signal)
{
    anrad_buckets *set = now->decider->buckets;
    const int32_t cause = now->stream->peaks[index].cause;
    return (channel){set, now->frames, now->frame, now->buckets + index, index, signal, cause};
}

static void empty_buckets(const moment *now)
{
    for (int32_t b = 0; b < ANRAD_BUCKETS; b++)
        now->buckets[b].level = 0;
    now->stream->is_filling = false;
}

static inline uint32_t rank_of(const moment *now, uint16_t symbol)
{
    return symbol < now->rule->known ? now->rule->ranks[symbol] : now->decider->new_ranks[symbol];
}

static inline anrad_cause *find_cause(anrad_stream *stream, int32_t cause)
{
    for (int c = 0; stream->explaining_until >= stream->frames && c < ANRAD_MOST_CAUSES; c++)
        if (stream->causes[c].cause == cause && stream->causes[c].until >= stream->frames)
            return &stream->causes[c];
    return NULL;
}

/* The rarest call of the window is to blame. The order around housekeeping means nothing. */
static inline anrad_peak blame_call(const moment *now)
{
    const int32_t window = (int32_t)now->decider->window;
    const uint32_t latest = rank_of(now, *now->row);
    uint32_t highest = latest << LAG_BITS | LAST_LAG, lowest = latest;
    for (int32_t lag = 1; lag < window; lag++) {
        const uint32_t rank = rank_of(now, now->row[-lag]);
        const uint32_t placed = rank << LAG_BITS | (uint32_t)(LAST_LAG - lag);
        highest = placed > highest ? placed : highest;
        lowest = lag < SPOILED_FRAMES && rank < lowest ? rank : lowest;
    }
    const bool is_explained = !(latest > now->rule->usual_rank ? latest : lowest);
    const int32_t cause = now->row[(int32_t)(highest & LAST_LAG) - LAST_LAG];
    return (anrad_peak){.rank = highest >> LAG_BITS, .cause = is_explained ? EXPLAINED : cause};
}

/* A column with a new name is to blame, or else the row as a whole, which is cause 0. */
static inline anrad_peak blame_column(const moment *now)
{
    anrad_peak peak = {.rank = 0, .cause = 0};
    for (int32_t f = 0; f < (int32_t)now->decider->features; f++) {
        if (now->rule->outside && now->row[f] >= now->rule->outside[f] && !peak.rank)
            peak.cause = EXPLAINED;
        if (now->row[f] < now->decider->known[f])
            continue;
        peak = (anrad_peak){.rank = 1, .cause = f + 1};
        if (!find_cause(now->stream, peak.cause))
            break;
    }
    return peak;
}

static inline void keep_peak(const moment *now, int32_t bucket, anrad_peak peak)
{
    now->stream->peaks[bucket] = peak;
    now->unkept[bucket] = (ptrdiff_t)now->frame;
}

/* Most peaks are soon passed or forgotten, so their windows are copied only as a run ends. */
static void keep_windows(const moment *now, const uint16_t *tape, const uint32_t *positions)
{
    const anrad_decider *decider = now->decider;
    const size_t features = decider->features, symbols = features * decider->window;
    for (size_t b = 0; b < ANRAD_BUCKETS; b++) {
        if (now->unkept[b] < 0)
            continue;
        const size_t frame = (size_t)now->unkept[b];
        const size_t place = (size_t)now->frames->stream[frame] * ANRAD_BUCKETS + b;
        now->stream->peaks[b].row = now->frames->row[frame];
        memcpy(decider->peak_windows + place * symbols, tape + positions[frame] + features - symbols,
               symbols * sizeof *tape);
        memcpy(decider->peak_values + place * features, now->frames->values + frame * features,
               features * sizeof(double));
    }
}

static channel single_frame(const moment *now, anrad_peak peak, int32_t signal, int32_t score)
{
    keep_peak(now, ANRAD_SINGLE, peak);
    const channel on = channel_of(now, ANRAD_SINGLE, signal);
    on.bucket->level = 0;
    add_level(&on, (float)score / ANRAD_SCORE_ONE, 1);
    return on;
}

/* If the bucket overflows, what follows is judged as if its cause were normal, so that it cannot
 * hide another. */
static bool report(const moment *now, const channel *on)
{
    anrad_stream *stream = now->stream;
    if (!overflows(on))
        return false;
    give_evidence(on, 0);
    anrad_cause *oldest = stream->causes;
    for (int c = 1; c < ANRAD_MOST_CAUSES; c++)
        oldest = stream->causes[c].until < oldest->until ? &stream->causes[c] : oldest;
    /* What took long to show is not over after a short lull. */
    const int32_t patience = on->bucket->frames > PATIENCE ? on->bucket->frames : PATIENCE;
    *oldest = (anrad_cause){stream->frames + patience, stream->frames, now->frames->row[now->frame],
                            now->frames->time[now->frame], on->cause, patience, 0};
    if (oldest->until > stream->explaining_until)
        stream->explaining_until = oldest->until;
    empty_buckets(now);
    return true;
}

static void prolong(const moment *now, anrad_cause *cause, anrad_peak peak, int32_t score)
{
    const int64_t frames = now->stream->frames - cause->told_at;
    anrad_bucket since = {cause->first_row, cause->first_time, (float)score / ANRAD_SCORE_ONE,
                          .frames = frames < INT32_MAX ? (int32_t)frames : INT32_MAX,
                          .told = cause->told};
    const channel on = {now->decider->buckets, now->frames, now->frame, &since, ANRAD_SINGLE, 0,
                        peak.cause};
    cause->until = now->stream->frames + cause->patience;
    if (cause->until > now->stream->explaining_until)
        now->stream->explaining_until = cause->until;
    if (now->frames->fullness)
        now->frames->fullness[now->frame] = 1;
    if (is_time_to_tell_again(&on)) {
        keep_peak(now, ANRAD_SINGLE, peak);
        give_evidence(&on, ANRAD_LASTING);
        cause->told = since.told;
        cause->told_at = now->stream->frames;
        cause->first_row = now->frames->row[now->frame];
        cause->first_time = now->frames->time[now->frame];
    }
}

static inline bool fill(const moment *now, int32_t bucket, int32_t score, float weight,
                        anrad_peak peak)
{
    const int32_t leak = now->rule->leaks[bucket];
    if (score <= leak && !now->buckets[bucket].level)
        return false;
    const channel on = channel_of(now, bucket, bucket);
    const float amount = (float)(score - leak) * now->rule->scales[bucket];
    if (!add_level(&on, amount > 0 ? weight * amount : amount, 1))
        return false;
    if (score > leak && (on.bucket->frames == 1 || peak.rank > now->stream->peaks[bucket].rank))
        keep_peak(now, bucket, peak);
    now->stream->is_filling = true;
    return true;
}

static inline int32_t latest_input(const moment *now)
{
    for (int32_t lag = 1; lag <= INPUT_REACH && lag < (int32_t)now->decider->window; lag++) {
        const int32_t role = now->decider->roles[now->row[-lag]];
        if (role == ANRAD_RECEIVING || role == ANRAD_READING)
            return role;
    }
    return ANRAD_PLAIN;
}

/* A restart is hundreds of odd calls, but it does not begin in a settled thread just after a
 * request. So stretches that do have thresholds of their own, and so have single calls in them. */
static inline bool guard(const moment *now, int32_t score, anrad_peak peak)
{
    anrad_stream *stream = now->stream;
    const anrad_bucket *bucket = now->buckets + ANRAD_GUARD;
    if (bucket->frames == 1)
        stream->guard_signal = stream->frames < stream->settled_from ? -1 : latest_input(now);
    if (bucket->level > 1)
        stream->settled_from = stream->frames + SETTLING_FRAMES + 1;
    if (stream->guard_signal < 0)
        return false;
    if (score > now->rule->leaks[ANRAD_GUARD] && rank_of(now, *now->row) > ANRAD_UNSEEN_RANK &&
        peak.cause == *now->row) {
        const int32_t role = now->decider->roles[*now->row];
        const int32_t signal = role > ANRAD_NEW_CALL ? role : ANRAD_NEW_CALL;
        channel alone = single_frame(now, peak, signal, score);
        if (report(now, &alone))
            return true;
        alone = single_frame(now, peak, stream->guard_signal + ANRAD_SINGLE_AFTER, score);
        if (stream->guard_signal && report(now, &alone))
            return true;
    }
    const channel on = channel_of(now, ANRAD_GUARD, stream->guard_signal);
    return stream->guard_signal && report(now, &on);
}

static inline void weigh(const moment *now, int32_t score)
{
    const anrad_rule *rule = now->rule;
    anrad_peak peak = {.cause = EXPLAINED};
    bool is_usual = false;
    if (score > rule->leaks[0]) {
        peak = now->decider->roles ? blame_call(now) : blame_column(now);
        is_usual = now->decider->roles && peak.rank <= rule->usual_rank;
        peak.rank = (2 * peak.rank + (peak.cause == *now->row)) << 16 | score;
        anrad_cause *known = find_cause(now->stream, peak.cause);
        if (known)
            prolong(now, known, peak, score);
        if (known || peak.cause == EXPLAINED)
            score = rule->gate < 0 && rule->typical < rule->leaks[0] ? rule->typical : 0;
    }
    const float weight = is_usual && rule->gate < 0 ? USUAL_WEIGHT : 1;
    now->stream->is_filling = false;
    if (rule->gate >= 0) {
        const bool is_filled = fill(now, 0, score, weight, peak);
        const channel on = channel_of(now, 0, 0);
        if (is_filled)
            report(now, &on);
        return;
    }
    if (now->decider->roles && fill(now, ANRAD_GUARD, score, weight, peak) &&
        guard(now, score, peak))
        return;
    for (int32_t b = ANRAD_STRETCHES - 1; b >= 0; b--) {
        if (!fill(now, b, score, weight, peak) ||
            !(now->buckets[b].level > now->thresholds[b] || now->frames->fullness))
            continue;
        const channel on = channel_of(now, b, b);
        if (report(now, &on))
            return;
    }
}

/* In a table without order, each row is a case of its own. */
static void judge_row(const moment *now, int32_t score)
{
    anrad_peak peak = blame_column(now);
    peak.cause = peak.cause == EXPLAINED ? 0 : peak.cause;
    const channel on = single_frame(now, peak, ANRAD_NEW_CALL, score);
    if (overflows(&on))
        give_evidence(&on, 0);
}

/* Gives the frame after the last that it took. */
static inline size_t take_run(moment *now, const uint16_t *scores, const uint16_t *tape,
                              const uint32_t *positions, size_t end)
{
    anrad_stream *stream = now->stream;
    const anrad_rule *rule = now->rule;
    const size_t start = now->frame;
    const int64_t before = stream->frames;
    const double row_limit =
        now->decider->roles ? INFINITY : now->thresholds[ANRAD_NEW_CALL] * ANRAD_SCORE_ONE;
    const int32_t fills = rule->gate < 0 ? rule->leaks[0] : rule->gate;
    const int32_t quiet = row_limit < fills ? (int32_t)row_limit : fills;
    size_t i = start;
    for (; i < end && !now->decider->buckets->has_enough; i++) {
        if (!stream->is_filling) {
            while (i < end && scores[i] <= quiet)
                i++;
            if (i == end)
                break;
        }
        now->frame = i;
        now->row = tape + positions[i];
        stream->frames = before + (int64_t)(i - start) + 1;
        if (scores[i] > row_limit)
            judge_row(now, scores[i]);
        else
            weigh(now, rule->gate < 0 ? scores[i] : scores[i] > rule->gate ? ANRAD_SCORE_ONE : 0);
    }
    uint32_t sum = 0;
    for (size_t n = start; n < i; n++)
        sum += scores[n];
    stream->frames = before + (int64_t)(i - start);
    stream->score_sum += sum;
    stream->typical_sum += (int64_t)(i - start) * rule->typical;
    return i;
}

size_t anrad_decide(const anrad_decider *decider, const anrad_frames *frames, const uint16_t *scores,
                    const uint16_t *tape, const uint32_t *positions, size_t i)
{
    anrad_buckets *set = decider->buckets;
    while (i < frames->count && !set->has_enough) {
        const int32_t slot = frames->stream[i], context = frames->context[i];
        anrad_stream *stream = &decider->streams[slot];
        ptrdiff_t unkept[ANRAD_BUCKETS] = {-1, -1, -1, -1, -1};
        moment now = {decider, frames, i, stream, &decider->rules[context], NULL,
                      set->buckets + (size_t)slot * ANRAD_BUCKETS,
                      set->thresholds + (set->is_survey ? 0 : (size_t)context * set->signals), unkept};
        if (stream->context != context || frames->flags[i] & ANRAD_START) {
            empty_buckets(&now);
            memset(stream->causes, 0, sizeof stream->causes);
        }
        if (!stream->frames || frames->flags[i] || stream->context != context)
            stream->settled_from = stream->frames + decider->window; /* once the window is whole */
        stream->context = context;
        i = take_run(&now, scores, tape, positions, end_of_run(frames, i));
        keep_windows(&now, tape, positions);
    }
    return stop_at(set, i);
}
