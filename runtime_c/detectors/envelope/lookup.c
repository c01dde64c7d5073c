/* Looks up what is usual in a frame's cell, and keeps a leaky bucket for each envelope. */
#include <math.h>
#include <stdbool.h>

#include "../../alerting/pour.h"
#include "envelope.h"

#define FARTHEST_CELL 1e15
#define HIGHEST_SCORE 1e6
#define SECTOR_DEGREES (360.0 / ANRAD_SECTORS)

static inline bool find_cell(const anrad_envelope *envelope, const double *row, int64_t *cell)
{
    double scale = 1;
    if (envelope->zoom_count) {
        const double group = row[envelope->axes[0].feature];
        if (!(group >= 0 && group < (double)envelope->zoom_count) ||
            envelope->zooms[(size_t)group] < 0)
            return false;
        scale = 1 << envelope->zooms[(size_t)group];
    }
    for (uint32_t a = 0; a < envelope->axis_count; a++) {
        const anrad_axis *axis = &envelope->axes[a];
        const double step = axis->step ? axis->step * (axis->zooms ? scale : 1) : 1;
        const double place = row[axis->feature] / step;
        if (!(fabs(place) < FARTHEST_CELL))
            return false;
        cell[a] = (int64_t)place - (place < (double)(int64_t)place); /* floor() would be a call */
    }
    return true;
}

/* The finaliser of SplitMix64, over each coordinate in turn. It is part of the model format. */
static inline uint64_t key_of(const anrad_envelope *envelope, const int64_t *cell)
{
    uint64_t key = 0, group = 0;
    for (uint32_t a = 0; a < envelope->axis_count; a++) {
        group = key;
        key += 0x9e3779b97f4a7c15 + (uint64_t)cell[a];
        key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9;
        key = (key ^ key >> 27) * 0x94d049bb133111eb;
        key ^= key >> 31;
    }
    if (envelope->kind == ANRAD_NOVELTY) /* so that a group's cells lie together */
        key = group << ANRAD_MEMBER_BITS | key >> (64 - ANRAD_MEMBER_BITS);
    return key | 1;
}

static inline void add_cell(const anrad_envelope *envelope, const int64_t *cell, anrad_usual *usual)
{
    const uint64_t key = key_of(envelope, cell);
    const uint32_t *range = &envelope->starts[key >> (64 - envelope->top_bits)];
    size_t at = range[0];
    for (size_t span = range[1] - range[0]; span > 1; span -= span / 2)
        at += envelope->keys[at + span / 2] <= key ? span / 2 : 0;
    if (range[0] == range[1] || envelope->keys[at] != key)
        return;
    usual->count += envelope->counts[at];
    if (envelope->kind == ANRAD_RANGE) {
        usual->low = envelope->lows[at] < usual->low ? envelope->lows[at] : usual->low;
        usual->high = envelope->highs[at] > usual->high ? envelope->highs[at] : usual->high;
    } else if (envelope->kind == ANRAD_COMPASS) {
        usual->sectors |= envelope->sectors[at];
    }
}

static void add_neighbourhood(const anrad_envelope *envelope, int64_t *cell, uint32_t axis,
                              anrad_usual *usual)
{
    if (axis == envelope->axis_count || axis == ANRAD_MAX_AXES) {
        add_cell(envelope, cell, usual);
        return;
    }
    const int64_t centre = cell[axis], reach = envelope->axes[axis].step != 0;
    for (cell[axis] = centre - reach; cell[axis] <= centre + reach; cell[axis]++)
        add_neighbourhood(envelope, cell, axis + 1, usual);
    cell[axis] = centre;
}

static double degrees_off(uint32_t sectors, double degrees)
{
    double least = 180;
    for (; sectors; sectors &= sectors - 1) {
        const double off = fabs(degrees - (__builtin_ctz(sectors) + 0.5) * SECTOR_DEGREES);
        const double around = off > 180 ? 360 - off : off;
        least = around < least ? around : least;
    }
    return least;
}

static inline float score_against(const anrad_envelope *envelope, anrad_usual usual, double value)
{
    if (envelope->kind == ANRAD_PRESENCE)
        return !usual.count;
    if (!usual.count)
        return 1;
    if (envelope->kind == ANRAD_RANGE && value >= usual.low && value <= usual.high)
        return 0;
    double slacks;
    if (envelope->kind == ANRAD_COMPASS) {
        slacks = degrees_off(usual.sectors, value) / envelope->slack;
    } else {
        const double edge = value < usual.low ? usual.low : value > usual.high ? usual.high : value;
        slacks = fabs(value - edge) / (envelope->slack + envelope->relative_slack * fabs(edge));
    }
    const double highest = envelope->is_alone ? HIGHEST_SCORE : 1;
    return (float)(slacks - 1 > highest ? highest : slacks > 1 ? slacks - 1 : 0);
}

static const anrad_usual nothing = {0, INFINITY, -INFINITY, 0};

static float score_of(const anrad_envelope *envelope, const double *row)
{
    int64_t cell[ANRAD_MAX_AXES];
    const double value = envelope->kind == ANRAD_PRESENCE ? 0 : row[envelope->target];
    if (!isfinite(value) || !find_cell(envelope, row, cell))
        return NAN;
    /* Neighbours can only widen what is usual, so most frames need one cell. */
    anrad_usual usual = nothing;
    add_cell(envelope, cell, &usual);
    if (!score_against(envelope, usual, value))
        return 0;
    usual = nothing;
    add_neighbourhood(envelope, cell, 0, &usual);
    if (envelope->kind != ANRAD_PRESENCE && usual.count < envelope->fewest_samples)
        return NAN;
    return score_against(envelope, usual, value);
}

void anrad_envelope_scores(const anrad_envelope *envelope, const double *values, size_t features,
                           size_t count, float *scores)
{
    for (size_t i = 0; i < count; i++)
        scores[i] = score_of(envelope, values + i * features);
}

void anrad_cell_keys(const anrad_envelope *envelope, const double *values, size_t features,
                     size_t count, uint64_t *keys)
{
    int64_t cell[ANRAD_MAX_AXES];
    for (size_t i = 0; i < count; i++)
        keys[i] = find_cell(envelope, values + i * features, cell) ? key_of(envelope, cell) : 0;
}

anrad_usual anrad_usual_at(const anrad_envelope *envelope, const double *row)
{
    int64_t cell[ANRAD_MAX_AXES];
    anrad_usual usual = nothing;
    if (find_cell(envelope, row, cell))
        add_neighbourhood(envelope, cell, 0, &usual);
    return usual;
}

size_t anrad_fill_envelopes(anrad_buckets *buckets, const anrad_frames *frames, const float *scores,
                            const double *leaks, const uint8_t *are_alone, const float *weights,
                            size_t i)
{
    for (; i < frames->count && !buckets->has_enough; i++) {
        anrad_bucket *bucket = buckets->buckets + (size_t)frames->stream[i] * buckets->width;
        for (int32_t e = 0; e < (int32_t)buckets->width; e++, bucket++) {
            const double score = scores[(size_t)e * frames->count + i];
            const double amount = (score - leaks[e]) / (1 - leaks[e]);
            const float weight = isnan(score) ? 0 : weights[i];
            bucket->level = frames->flags[i] || are_alone[e] ? 0 : bucket->level;
            const channel on = {buckets, frames, i, bucket, e, e, e};
            pour(&on, weight ? weight * (float)amount : 0, weight, (float[2]){0});
        }
    }
    return stop_at(buckets, i);
}
