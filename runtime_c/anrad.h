/* The runtime: lay out windows, recall, decide. Each stage is a function over a run of frames.
 *
 * The caller owns all memory but the indexes of a network, and has validated the model.
 * Only the constructors can fail: they return NULL when memory runs out.
 * cffi reads this file, less its #include and #pragma lines. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define ANRAD_ABSENT 0
#define ANRAD_EMPTY 1
#define ANRAD_FIRST_VALUE 2
#define ANRAD_SCORE_ONE 65535
#define ANRAD_MAX_SUPPORTS 8
#define ANRAD_MAX_BUCKETS 4

/* Flags of a frame. */
#define ANRAD_GAP 1   /* forget the window */
#define ANRAD_START 2 /* forget the buckets too */

typedef struct {
    size_t count;
    const int32_t *stream;
    const int32_t *network;
    const uint8_t *flags;
    const double *values; /* count x features: a number, or the symbol of a name */
    const int64_t *row;
    const double *time;
    float *fullness; /* NULL, or raised to how near each frame's buckets are to an alert */
} anrad_frames;

/* ---- Windows ----
 * A tape holds rows of symbols. Each frame's row has its stream's history just before it, so
 * feature f of `lag` frames ago is tape[position + f - lag * features]. */

#define ANRAD_TAPE_MARGIN 8 /* symbols at the front, so that a cache key is one load */

typedef struct {
    const double *edges; /* NULL for a feature of names */
    uint32_t edge_count;
    uint16_t empty; /* the symbol of an empty cell */
} anrad_bins;

typedef struct {
    uint32_t features;
    uint32_t window;
    const anrad_bins *bins; /* networks x features */
    uint16_t *history;      /* streams x (window - 1) x features */
    int32_t *last_network;  /* for each stream; -1 before its first frame */
} anrad_windower;

/* The tape needs room for the margin and a whole window for each frame. */
void anrad_lay_windows(const anrad_windower *windower, const anrad_frames *frames, uint16_t *tape,
                       uint32_t *positions);

/* ---- Recall ---- */

typedef struct {
    int32_t offset; /* from a frame's position */
    uint32_t known; /* symbols of the feature */
    uint32_t coarseness;
    uint32_t radix;
} anrad_cell;

#define ANRAD_KEY_ABSENT 0xffffffffffffffff
#define ANRAD_KEY_UNSEEN 0xfffffffffffffffe

void anrad_keys(const anrad_cell *parts, uint32_t part_count, const uint16_t *tape,
                const uint32_t *positions, size_t count, uint64_t *keys);

/* The arrays must outlive the network. */
typedef struct {
    const anrad_cell *parts;
    const anrad_cell *supports;
    uint32_t part_count;
    uint32_t support_count;
    uint32_t symbol_count;
    const uint64_t *keys;
    const int16_t *priors;
    const uint32_t *row_starts;
    const uint16_t *targets;
    const int16_t *weights;
    const int16_t *references; /* NULL unless tabulated */
} anrad_tables;

typedef struct anrad_network anrad_network;
anrad_network *anrad_network_new(const anrad_tables *lexicons, uint32_t count);
void anrad_network_free(anrad_network *network);

/* Copies a network and all that it points to into one block, whose pointers hold once the block
 * stands at `address`, as on a GPU. Returns its size, a multiple of 64. `image` may be NULL. */
size_t anrad_network_image(const anrad_network *network, uint8_t *image, uint64_t address);

#define ANRAD_BASELINE 0 /* SSE2 or NEON */
#define ANRAD_AVX2 1
#define ANRAD_AVX512 2
int anrad_best_instructions(void);

/* The caches and scratch space of one thread. */
typedef struct anrad_worker anrad_worker;
anrad_worker *anrad_worker_new(anrad_network *const *networks, uint32_t features, uint32_t window,
                               int instructions, uint32_t cache_bits);
void anrad_worker_free(anrad_worker *worker);

void anrad_recall(anrad_worker *worker, const uint16_t *tape, const uint32_t *positions,
                  const int32_t *network, size_t count, uint16_t *scores);

/* One lexicon's highest excitation on each frame, always by search. */
void anrad_highest(anrad_worker *worker, int32_t network, uint32_t lexicon_index,
                   const uint16_t *tape, const uint32_t *positions, size_t count, int16_t *highest);

typedef struct {
    int32_t score;     /* -1 if a part is absent */
    int32_t observed;  /* -1 if unseen */
    int32_t reference; /* -1 if nothing is excited */
} anrad_verdict;

/* One verdict for each lexicon of the network, on the frame whose row starts at `row`. */
void anrad_introspect(anrad_worker *worker, int32_t network, const uint16_t *row,
                      anrad_verdict *verdicts);

/* ---- Decision ---- */

/* Place 0 is anywhere. Each input call has `reach` more: one frame after it, two, and so on. */
typedef struct {
    int64_t symbol_count; /* 0 if there is no guard; with one, frames have one feature */
    int64_t reach;
    int64_t settling_frames;
    int64_t out_of_place;
    double calm_seconds;
    const uint8_t *first_place; /* for each symbol; 0 unless it is an input call */
    const uint32_t *forbidden;  /* for each symbol, a bit for each place */
    const int64_t *capacities;  /* for each place */
    uint32_t *met;              /* written: where each symbol has been out of place */
    int64_t *highest_levels;    /* written: for each place */
} anrad_guard;

typedef struct {
    uint32_t bucket_count;
    int32_t gate; /* -1 to fill by the score itself */
    int64_t typical;
    int64_t calm_frames;
    int64_t leak[ANRAD_MAX_BUCKETS];
    int64_t capacity[ANRAD_MAX_BUCKETS];
    anrad_guard guard;
} anrad_rule;

/* A stretch is the frames since a bucket was last empty. */
typedef struct {
    int64_t level;
    int64_t capacity;
    int64_t frames;
    int64_t first_row;
    double first_time;
    int64_t peak_score;
    int64_t peak_row;
} anrad_stretch;

/* All zeros is a new stream. */
typedef struct {
    int64_t frames;
    int64_t score_sum;
    int64_t typical_sum;
    int64_t alerts; /* counted by the caller, which may add and drop some */
    int64_t calm_needed; /* not 0 during an incident */
    int64_t calm_so_far;
    double overflowed_at;
    int64_t network;
    int64_t input_place; /* the first place of the latest input call */
    int64_t input_at;
    int64_t settled_frames;
    int64_t place; /* where the guard's stretch began; -1 if the stream had not settled */
    anrad_stretch stretches[ANRAD_MAX_BUCKETS];
} anrad_stream;

typedef struct {
    uint32_t features;
    uint32_t window;
    const anrad_rule *rules; /* for each network */
    anrad_stream *streams;
    uint16_t *peak_windows; /* streams x buckets x window x features */
    double *peak_values;    /* streams x buckets x features */
    int64_t highest_level[ANRAD_MAX_BUCKETS];
    int32_t overflowed; /* the bucket that raised the latest alert */
} anrad_decider;

/* Decides from frame `start` on. Returns the first frame that raises an alert, with its stream's
 * stretch as it then stands, or frames->count. With no tape, it reads neither rows nor times,
 * and keeps no evidence. */
size_t anrad_decide(anrad_decider *decider, const anrad_frames *frames, const uint16_t *scores,
                    const uint16_t *tape, const uint32_t *positions, size_t start);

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
    int32_t network;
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
    int32_t network;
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

/* ---- Envelopes ---- */

#define ANRAD_MAX_AXES 5
#define ANRAD_SECTORS 24
#define ANRAD_PRESENCE 0
#define ANRAD_RANGE 1
#define ANRAD_COMPASS 2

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
    size_t zoom_count; /* 0 if no axis zooms */
    const int16_t *zooms;
    size_t cell_count;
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
/* From 0 to 1; NaN where the envelope cannot tell. */
void anrad_envelope_scores(const anrad_envelope *envelope, const double *values, size_t features,
                           size_t count, float *scores);
anrad_usual anrad_usual_at(const anrad_envelope *envelope, const double *row);

typedef struct {
    float level;
    float weight; /* of the frames that had a score */
    int32_t frames;
    int64_t first_row;
    double first_time;
} anrad_level;

typedef struct {
    int32_t calm_needed; /* not 0 during an incident */
    float worst;         /* the highest that a level has been, as a share of its capacity */
} anrad_incident;

/* A leaky bucket for each stream and envelope. A frame that scores 1 fills one unit. */
typedef struct {
    uint32_t envelopes;
    int32_t calm_frames;
    const double *leaks;
    const double *capacities;
    anrad_level *levels;       /* streams x envelopes */
    anrad_incident *incidents; /* for each stream */
    uint32_t overflowed;
} anrad_buckets;

/* `scores` is envelopes x frames. `raised` marks other alerts, and is cleared where they are part of
 * an incident. Returns the first frame from `start` on that raises an alert, or frames->count. */
size_t anrad_fill(anrad_buckets *buckets, const anrad_frames *frames, const float *scores,
                  const float *weights, uint8_t *raised, size_t start);

/* ---- Gauges ---- */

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
    int32_t network;
    float fast; /* running means of the evidence */
    float slow;
    double sum; /* of the scores */
} anrad_gauged;

typedef struct {
    uint32_t features;
    const anrad_gauges *gauges; /* for each network, all of one count */
    anrad_gauged *streams;
    float *means; /* streams x 2 x count: running means of the residuals */
} anrad_gauger;

/* `scores` come as the network's and leave combined. `levels` and `changes`, which may be NULL, are
 * frames x count. `excess` is how many times the limits have been doubled. */
void anrad_gauge(const anrad_gauger *gauger, const anrad_frames *frames, int instructions,
                 uint16_t *scores, float *levels, float *changes, float *excess);
