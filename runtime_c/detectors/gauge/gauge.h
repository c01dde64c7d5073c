/* Follows each number through its stream. model_format/detectors/gauge.py says what the figures
 * mean. */
#pragma once
#include "../../alerting/buckets.h"

#define ANRAD_MAX_GAUGES 2048
#define ANRAD_CHARTS 5
#define ANRAD_MEANS 2
/* Every row of figures, memories or readings is filled up to a multiple of this, so that no loop
 * ends in single steps. The spare lanes are columns that are always empty, and have no limits. */
#define ANRAD_LANES 4

/* What is read off each gauge for a frame. The control charts come first. */
enum {
    ANRAD_SHIFT, /* the running mean of the residuals, beyond its baseline */
    ANRAD_HOUR,  /* the same of the distance from the band for that hour */
    ANRAD_NOISY, /* the running mean of the steps between rows, over the usual one or its baseline */
    ANRAD_QUIET, /* the same, the other way up */
    ANRAD_STUCK, /* rows since the value last changed */
    ANRAD_DEVIATIONS, /* from each running mean */
    ANRAD_JUMP = 7,   /* the column's part of the row's jump; 0 if there is none */
    ANRAD_STEP,       /* the distance from the value before */
    ANRAD_LEVEL,      /* these two make the frame's score */
    ANRAD_CHANGE,
    ANRAD_READINGS
};

/* What a stream remembers of each gauge. */
enum {
    ANRAD_STEADY,
    ANRAD_RECENT,
    ANRAD_LAST,
    ANRAD_SHIFT_MEAN,
    ANRAD_HOUR_MEAN,
    ANRAD_STEP_MEAN,
    ANRAD_RUN,
    ANRAD_WAS_GATED,
    ANRAD_VALUE_MEANS,
    ANRAD_SHIFT_BASELINE = 10, /* these outlast a gap */
    ANRAD_HOUR_BASELINE,
    ANRAD_STEP_BASELINE,
    ANRAD_WAS_REPORTED,
    ANRAD_IS_REPORTED,
    ANRAD_MEMORIES
};

typedef struct {
    const float *limits;
    float shift_rate;
    float drift_rate;
    const float *reaches;
    const float *usual_steps;
    const float *step_caps;
    const float *bands; /* NULL with no season */
    const float *usual_widths;
} anrad_charts;

typedef struct {
    const float *rates;
    const float *rises;
    const float *falls;
    const float *gates;
    int32_t fewest_cells;
} anrad_jumps;

typedef struct {
    const uint16_t *features;
    const uint16_t *parents;
    const double *centres;
    const double *factors;
    const float *slopes;
    const float *caps;
    const float *empties;
    const float *level_factors;
    const float *change_factors;
    int32_t is_ordered;
    float weight;
    float network_weight;
    anrad_charts charts;
    anrad_jumps jumps;
} anrad_gauges;

/* All zeros is a new stream. */
typedef struct {
    int64_t frames;
    int64_t run; /* frames since its history was last forgotten */
    int64_t jumped_at; /* the frame of its last evidence of a jump */
    int32_t jump_cause;
    int32_t context;
    int32_t is_filling;
    float fast; /* running means of the evidence */
    float slow;
    double sum; /* of the scores */
} anrad_gauged;

typedef struct {
    uint32_t features;
    uint32_t count;             /* of gauges */
    const anrad_gauges *gauges; /* for each context */
    int32_t is_in_blocks;       /* the contexts are blocks of one, and streams run on through them */
    anrad_gauged *streams;
    float *memories;        /* streams x memories x lanes */
    anrad_buckets *buckets; /* one for each gauge and one for jumps; or NULL, to keep all readings */
    size_t kept;            /* frames whose readings have been kept */
} anrad_gauger;

/* `scores` come as the network's and leave combined. `readings` has room for frames x readings x
 * lanes. Those of a frame with anything odd stay there, and `places` says where, or else -1. */
size_t anrad_gauge(anrad_gauger *gauger, const anrad_frames *frames, int instructions,
                   uint16_t *scores, float *readings, int32_t *places, size_t start);
