/* Counts each process's calls, and judges their mix. */
#pragma once
#include "../../anrad.h"

/* ---- Mixes ----
 * A process's calls are counted in steps. Its recent mix is the last two steps. Its whole mix is
 * all of them, and starts afresh when it is full. */

#define ANRAD_MIX_WIDTH 512
#define ANRAD_MIX_STEP 250
#define ANRAD_MIX_FEWEST_CALLS 32
#define ANRAD_MIX_MOST_CALLS 4000
#define ANRAD_MIX_CHAINS 16381

/* Flags of a mix. */
#define ANRAD_MIX_WHOLE 1
#define ANRAD_MIX_SETTLED 2 /* the process is neither starting nor ending */
#define ANRAD_MIX_LAST 4
#define ANRAD_MIX_GLANCE 8 /* not due: it only gives a score to a frame, or to a thread that ends */

typedef struct {
    int64_t process;  /* never reused */
    int64_t position; /* the calls that the process has made */
    int64_t frame;    /* the stream's latest, among all that have been counted */
    int64_t first_row;
    int64_t last_row;
    double first_time;
    double last_time;
    int32_t calls;
    int32_t stream;
    int32_t context;
    int32_t flags;
} anrad_mix;

typedef struct {
    int64_t row;
    double time;
} anrad_moment;

typedef struct {
    int32_t process; /* 0 before its first frame */
    int64_t frame;
    anrad_moment latest;
} anrad_thread;

typedef struct {
    int64_t serial;
    int64_t calls;
    int64_t judged_at;
    anrad_moment newer_start;
    anrad_moment older_start;
    int32_t owner; /* 0 for a stream that is a process by itself */
    int32_t context;
    int32_t threads;
    int32_t next; /* in its owner's chain, or among the free */
    int32_t newer_calls;
    int32_t older_calls;
    int32_t earlier_calls;
    uint8_t newer[ANRAD_MIX_WIDTH];
    uint8_t older[ANRAD_MIX_WIDTH];
    uint16_t earlier[ANRAD_MIX_WIDTH];
} anrad_process;

typedef struct {
    int32_t glances; /* give the recent mix on every frame */
    anrad_thread *threads;    /* for each stream */
    anrad_process *processes; /* the first is not used */
    int32_t process_room;
    int32_t processes_used;
    int32_t first_free;
    int64_t serial;
    int64_t frames;
    anrad_mix *mixes;
    uint16_t *counts; /* mixes x width */
    int32_t mix_room;
    int32_t mix_count;
    int32_t chains[ANRAD_MIX_CHAINS];
} anrad_counter;

/* Both go from `start` to `stop`, and return early when there is no room for mixes or processes. */
size_t anrad_count(anrad_counter *counter, const anrad_frames *frames, const int32_t *owner,
                   size_t start, size_t stop);
size_t anrad_end_threads(anrad_counter *counter, const int32_t *streams, size_t start, size_t stop);

/* ---- Judging mixes ---- */

#define ANRAD_MAX_PROTOTYPES 1024
#define ANRAD_JUDGE_TILE 64 /* prototypes */

/* Readouts. */
#define ANRAD_SHORTFALL 0
#define ANRAD_EXCESS 1
#define ANRAD_DISCRIMINANT 2

typedef struct {
    float relevance;
    int16_t row; /* of the prototypes; -1 if they are all 0 here */
    int16_t is_ignored;
} anrad_column;

typedef struct {
    const anrad_column *columns;
    const float *rooted;     /* for each count up to the most */
    const float *prototypes; /* rows x prototypes, aligned to 64 bytes */
    const float *sizes;      /* each prototype's weighted sum of squares */
    const float *terms;
    uint32_t prototype_count; /* whole tiles */
    uint32_t doubt;
    int32_t readout;
    float bias;
    float softening;
} anrad_judge;

/* Scores mix `i` with judge `which[i]`, or as 0 if that is -1. Columns from `width` on are 0. */
void anrad_judge_mixes(const anrad_judge *judges, const int32_t *which, const uint16_t *counts,
                       size_t count, uint32_t width, int instructions, float *scores);
