/* One frame, as each part of the gauges sees it. Their loops are written to be vectorised. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "../../alerting/pour.h"
#include "gauge.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_GAUGE(j, row) _Pragma("GCC ivdep") for (size_t j = 0; j < (row)->lanes; j++)
#define FARTHEST 1e9f /* that a standard value can be */
#define TINY 1e-20f   /* keeps a mean that fades from subnormal numbers, which are slow */

typedef struct {
    size_t count;
    size_t lanes;
    const anrad_gauges *gauges;
    anrad_gauged *stream;
    const float *standard;  /* NaN for an empty cell */
    const float *residuals; /* NaN if it or its parent is empty */
    const float *lows;      /* the band for this hour, and then its highs; or NULL */
    float *memories;
    float *readings;
} gauged_row;

INLINE float *memory(const gauged_row *row, int which)
{
    return row->memories + (size_t)which * row->lanes;
}

INLINE float *reading(const gauged_row *row, int which)
{
    return row->readings + (size_t)which * row->lanes;
}

INLINE float lower(float first, float second)
{
    return first < second ? first : second;
}

INLINE float clamped(float value, float size)
{
    return higher(lower(value, size), -size);
}

/* A column that has grown noisy is told once, and then held to wider limits. */
INLINE float noise_factor(const gauged_row *row, size_t j)
{
    return 1 + memory(row, ANRAD_WAS_REPORTED)[j] * higher(memory(row, ANRAD_STEP_MEAN)[j], 0);
}
