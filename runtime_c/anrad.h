/* What all detectors share. Each one is a few functions over a run of frames.
 *
 * The caller owns all memory but the indexes of a network, and has validated the model.
 * Only the constructors can fail: they return NULL when memory runs out.
 * cffi reads this file, buckets.h and each detector's header, less their #include and #pragma lines. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define ANRAD_ABSENT 0
#define ANRAD_EMPTY 1
#define ANRAD_FIRST_VALUE 2
#define ANRAD_SCORE_ONE 65535

/* Flags of a frame. */
#define ANRAD_GAP 1   /* forget the window */
#define ANRAD_START 2 /* forget the buckets too */

typedef struct {
    size_t count;
    const int32_t *stream;
    const int32_t *context;
    const uint8_t *flags;
    const double *values; /* count x features: a number, or the symbol of a name */
    const int64_t *row;
    const double *time;
    float *fullness; /* NULL, or raised to how near each frame's buckets are to an alert */
} anrad_frames;

#define ANRAD_BASELINE 0 /* SSE2 or NEON */
#define ANRAD_AVX2 1
#define ANRAD_AVX512 2
int anrad_best_instructions(void);

/* Adds each stream's frames to its count. `positions` is NULL, or gets the count at each frame. */
void anrad_count_frames(const int32_t *stream, size_t count, int64_t *counts, int64_t *positions);

/* Writes every `stride`th value. A code that is outside the table gets its last entry. */
void anrad_look_up(const double *table, size_t size, const int32_t *codes, size_t count,
                   double *values, size_t stride);

typedef struct {
    double interval; /* seconds that rows are seldom further apart than; 0 with no clock */
    uint32_t count;
    const uint16_t *counters; /* features */
} anrad_series;

typedef struct {
    uint32_t features;
    uint32_t width;             /* 2, and 3 for each counter of the context that has most */
    const anrad_series *series; /* for each context */
    double *memories;           /* streams x width; all NaN for a new stream */
} anrad_stepper;

/* Flags the gaps in the frames' `flags`, and turns the counters in their `values` into rates. */
void anrad_take_steps(const anrad_stepper *stepper, const anrad_frames *frames, uint8_t *flags,
                      double *values);
