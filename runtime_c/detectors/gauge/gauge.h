/* Follows each number's residual. */
#pragma once
#include "../../alerting/buckets.h"

#define ANRAD_MAX_GAUGES 2048

typedef struct {
    uint32_t count;
    const uint16_t *features;
    const uint16_t *parents;
    const double *centres;
    const double *factors;
    const float *slopes;
    const float *caps;
    const float *empties;
    const float *level_factors;
    const float *change_factors;
    const float *limits;
    float pooled_limit;
    int32_t is_ordered;
    float weight;
    float network_weight;
} anrad_gauges;

typedef struct {
    int64_t frames;
    int64_t run; /* frames since its history was last forgotten */
    int32_t context;
    int32_t is_filling;
    float fast; /* running means of the evidence */
    float slow;
    double sum; /* of the scores */
} anrad_gauged;

typedef struct {
    uint32_t features;
    const anrad_gauges *gauges; /* for each context, all of one count */
    anrad_gauged *streams;
    anrad_buckets *buckets; /* NULL, or one for each gauge and one for all of them pooled */
    float *means; /* streams x 2 x count: running means of the residuals */
} anrad_gauger;

/* `scores` come as the network's and leave combined. `levels` and `changes`, which may be NULL, are
 * frames x count. */
size_t anrad_gauge(const anrad_gauger *gauger, const anrad_frames *frames, int instructions,
                   uint16_t *scores, float *levels, float *changes, size_t start);
