/* Looks up what is usual in a frame's cell. */
#pragma once
#include "../../alerting/buckets.h"

#define ANRAD_MAX_AXES 5
#define ANRAD_SECTORS 24
#define ANRAD_PRESENCE 0
#define ANRAD_RANGE 1
#define ANRAD_COMPASS 2
#define ANRAD_NOVELTY 3
#define ANRAD_MEMBER_BITS 24

typedef struct {
    uint32_t feature;
    double step;
    int32_t zooms;
} anrad_axis;

typedef struct {
    int32_t kind;
    uint32_t axis_count;
    anrad_axis axes[ANRAD_MAX_AXES];
    uint32_t target;
    double slack;
    double relative_slack;
    uint32_t fewest_samples;
    int32_t is_alone;
    size_t zoom_count; /* 0 if no axis zooms */
    const int16_t *zooms;
    /* Keys are hashes, so few share their top bits. `starts` has the place of the first with each,
     * and then the number of keys. */
    uint32_t top_bits;
    const uint32_t *starts;
    const uint64_t *keys;
    const uint32_t *counts;
    const float *lows;
    const float *highs;
    const uint32_t *sectors;
} anrad_envelope;

/* What training met in a cell and its neighbours. */
typedef struct {
    uint64_t count;
    float low;
    float high;
    uint32_t sectors;
} anrad_usual;

/* Each frame is a row of `features` values. A frame that has no cell gets key 0. */
void anrad_cell_keys(const anrad_envelope *envelope, const double *values, size_t features,
                     size_t count, uint64_t *keys);
/* From 0 to 1, or higher for a frame that stands alone; NaN where the envelope cannot tell. */
void anrad_envelope_scores(const anrad_envelope *envelope, const double *values, size_t features,
                           size_t count, float *scores);
anrad_usual anrad_usual_at(const anrad_envelope *envelope, const double *row);

/* `scores` is envelopes x frames. */
size_t anrad_fill_envelopes(anrad_buckets *buckets, const anrad_frames *frames, const float *scores,
                            const double *leaks, const uint8_t *are_alone, const float *weights,
                            size_t start);
