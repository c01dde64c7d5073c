/* The highest excitation of one lexicon on one frame, found with the CPU's vectors. */
#pragma once
#include <stdbool.h>

#include "dispatch.h"
#include "equations.h"

#define MAX_WIDTH 65536

typedef struct {
    row_kernels kernels;
    int16_t *bounds;            /* on the dense excitation in each tile; aligned */
    int16_t partial[MAX_WIDTH]; /* sums over sparse rows; all zeros between searches */
} searcher;

/* Finds the highest excitation, given one that is reached. A narrow lexicon has no sparse rows. */
static inline int32_t highest_excitation(searcher *search, const lexicon *lex,
                                         const fired_rows *fired, int32_t best)
{
    if (lex->width <= NARROW)
        return search->kernels.sum(fired->dense, fired->dense_count, 0, lex->width, search->bounds);
    search->kernels.sum(fired->dense, fired->dense_count, lex->width, lex->stride, search->bounds);

    /* Sparse rows first: their symbols tend to win, which rules out most tiles. No weight is
     * negative, so the highest partial sum is the highest whole one. */
    const uint32_t *starts = lex->tables.row_starts;
    const uint16_t *targets = lex->tables.targets;
    const int16_t *weights = lex->tables.weights;
    for (uint32_t k = 0; k < fired->sparse_count; k++) {
        const uint32_t end = starts[fired->sparse[k] + 1];
        const bool is_last = k + 1 == fired->sparse_count;
        for (uint32_t link = starts[fired->sparse[k]]; link < end; link++) {
            const uint32_t symbol = targets[link];
            int32_t sum = search->partial[symbol] + weights[link];
            if (!is_last)
                search->partial[symbol] = (int16_t)sum;
            if (sum + search->bounds[symbol / LANES] > best) {
                sum += dense_excitation(fired, symbol);
                best = sum > best ? sum : best;
            }
        }
    }
    for (uint32_t k = 0; k + 1 < fired->sparse_count; k++)
        for (uint32_t link = starts[fired->sparse[k]]; link < starts[fired->sparse[k] + 1]; link++)
            search->partial[targets[link]] = 0;
    return search->kernels.search(fired->dense, fired->dense_count, search->bounds,
                                  lex->stride - lex->width, (int16_t)best);
}
