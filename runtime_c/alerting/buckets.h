/* Leaky buckets, which add a detector's scores up to evidence. pour.h fills them. */
#pragma once
#include "../anrad.h"

/* Evidence is either the first of its cause in a stream, or one of these. */
#define ANRAD_LASTING 1   /* the cause is still there */
#define ANRAD_ESCALATED 2 /* and has grown much stronger */

typedef struct {
    int64_t frame;
    int64_t first_row;
    int64_t last_row;
    double first_time;
    double last_time;
    float level;
    float weight; /* of the frames that had a score */
    int32_t frames;
    int32_t later; /* of those frames, how many came after `frame` */
    int32_t stream;
    int32_t context;
    int32_t signal;
    int32_t bucket;
    int32_t cause;
    int32_t state;
} anrad_evidence;

/* A stretch is the frames since a bucket was last empty, or last gave evidence. */
typedef struct {
    int64_t first_row;
    double first_time;
    float level;
    float peak;
    float weight;
    int32_t frames;
    int32_t is_full;  /* it has overflowed since it was last empty */
    float strengths[2]; /* two measures of its cause, when it last gave evidence */
    int32_t stronger;   /* frames in a row that were far above either */
    uint32_t told;    /* where its last evidence was put */
} anrad_bucket;

typedef struct {
    const double *thresholds; /* contexts x signals */
    uint32_t signals;
    uint32_t width;        /* buckets of a stream */
    anrad_bucket *buckets; /* streams x width */
    float *fullest;        /* for each stream: its highest level, as a share of the threshold */
    /* In calibration nothing overflows, and each new peak above the threshold is evidence. */
    int32_t is_survey;
    /* A lasting cause is told again after so many frames and seconds. */
    int32_t lasting_frames;
    double lasting_seconds;
    double frame_seconds; /* what a frame takes if there is no clock */
    int32_t merges;       /* such words, while they are still here */
    /* A detector goes from a frame until it has found enough, and returns the count. There is room
     * for one more frame's. */
    anrad_evidence *found;
    size_t count;
    size_t enough;
    int32_t stops_at_each; /* but for those that it merges */
    int32_t has_enough;
    size_t next; /* the frame where it stopped */
} anrad_buckets;
