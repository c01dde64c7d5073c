/* The network: lay out windows, recall, and add the scores up. */
#pragma once
#include "../../alerting/buckets.h"

#define ANRAD_MAX_SUPPORTS 8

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
    int32_t *last_context;  /* for each stream; -1 before its first frame */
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

/* Each lexicon's score on the frame whose row starts at `row`; -1 if a part is absent. */
void anrad_introspect(anrad_worker *worker, int32_t network, const uint16_t *row, int32_t *scores);

/* The symbol that one lexicon expects there; -1 if nothing is excited. */
int32_t anrad_reference(anrad_worker *worker, int32_t network, uint32_t lexicon_index,
                        const uint16_t *row);

/* ---- Evidence ---- */

#define ANRAD_STRETCHES 3 /* the first buckets and signals */
#define ANRAD_GUARD 3     /* the bucket for stretches of a settled stream */
#define ANRAD_SINGLE 4    /* the bucket for one frame */
#define ANRAD_BUCKETS 5
#define ANRAD_MOST_CAUSES 8

/* A call's rank is this less its count in training; twice as high if it is rare and sensitive; and 0
 * for housekeeping. */
#define ANRAD_UNSEEN_RANK 16777216

/* A call's role is one of these, or the signal that it has to itself. */
#define ANRAD_PLAIN 0
#define ANRAD_RECEIVING 3 /* these two are the signals of stretches after them */
#define ANRAD_READING 4
#define ANRAD_SINGLE_AFTER 2 /* further on are those of any single call in such a stretch */
#define ANRAD_NEW_CALL 7 /* in a table, the signal of a single row */

typedef struct {
    int32_t typical;
    int32_t gate; /* -1 to fill by the score itself */
    int32_t leaks[ANRAD_SINGLE];
    float scales[ANRAD_SINGLE]; /* that take a score of 1 to no more than a unit */
    const uint32_t *ranks; /* for each symbol of system calls that the model knows */
    uint32_t known;
    uint32_t usual_rank; /* above it, a call is rare */
    /* For each feature of a table: the first symbol that is a number out of range, and left to
     * another detector. NULL if there is none. */
    const uint16_t *outside;
} anrad_rule;

/* A cause that has given evidence. Its frames fill no bucket until it has been away for a while. */
typedef struct {
    int64_t until; /* the stream's frame */
    int64_t told_at;
    int64_t first_row;
    double first_time;
    int32_t cause;
    int32_t patience;
    uint32_t told;
} anrad_cause;

/* The frame that a stretch is blamed on. */
typedef struct {
    int64_t rank;
    int64_t row;
    int32_t cause;
} anrad_peak;

/* All zeros is a new stream. */
typedef struct {
    int64_t frames;
    int64_t score_sum;
    int64_t typical_sum;
    int64_t settled_from;
    int32_t guard_signal; /* 0 far from any input; -1 if the stream had not settled */
    int32_t context;
    int32_t is_filling;
    int64_t explaining_until; /* the latest of the causes */
    anrad_peak peaks[ANRAD_BUCKETS];
    anrad_cause causes[ANRAD_MOST_CAUSES];
} anrad_stream;

typedef struct {
    uint32_t features;
    uint32_t window;
    const anrad_rule *rules; /* for each context */
    const uint8_t *roles;    /* for each symbol of system calls; NULL for any other frames */
    const uint32_t *new_ranks; /* for each symbol, where a context does not know it */
    const uint16_t *known;   /* for each feature: the first symbol that is a new name */
    anrad_buckets *buckets;
    anrad_stream *streams;
    uint16_t *peak_windows; /* streams x buckets x window x features */
    double *peak_values;    /* streams x buckets x features */
} anrad_decider;

size_t anrad_decide(const anrad_decider *decider, const anrad_frames *frames, const uint16_t *scores,
                    const uint16_t *tape, const uint32_t *positions, size_t start);
