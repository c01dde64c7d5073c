/* The vector kernels of recall, over `count` aligned dense rows. */
#pragma once
#include "lexicon.h"

typedef struct {
    /* Adds up entries `from` to `to` into sums[0...], and returns the largest sum. */
    int16_t (*sum)(const int16_t *const *rows, uint32_t count, uint32_t from, uint32_t to,
                   int16_t *sums);
    /* Raises `best` to the largest sum, looking only in the tiles whose bound is above it. */
    int16_t (*search)(const int16_t *const *rows, uint32_t count, const int16_t *bounds,
                      uint32_t tiles, int16_t best);
    /* Adds a narrow lexicon's score on each of up to GROUP frames to `totals`. */
    void (*narrow)(const lexicon *lex, const uint16_t *const *frames, const int32_t *symbols,
                   uint32_t count, uint32_t *totals);
} row_kernels;

row_kernels anrad_kernels_for(int instructions);
