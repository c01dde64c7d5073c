/* Equation 1 for one lexicon on one frame: the excitation of a symbol, and the highest of all. */
#pragma once
#include <stdbool.h>

#include "dispatch.h"

#define MAX_WIDTH 65536

typedef struct {
    row_kernels kernels;
    int16_t *bounds;            /* on the dense excitation in each tile; aligned */
    int16_t partial[MAX_WIDTH]; /* sums over sparse rows; all zeros between searches */
} searcher;

/* The rows of links that a frame's supports fire. An absent or unseen support fires none. */
typedef struct {
    const int16_t *dense[ANRAD_MAX_SUPPORTS + 1]; /* the priors first */
    uint32_t sparse[ANRAD_MAX_SUPPORTS];
    uint32_t dense_count;
    uint32_t sparse_count;
} fired_rows;

static inline void fire(const lexicon *lex, const uint16_t *row, fired_rows *fired)
{
    uint32_t dense_count = 1, sparse_count = 0;
    fired->dense[0] = lex->dense;
    for (uint32_t k = 0; k < lex->tables.support_count; k++) {
        const uint32_t symbol = row[lex->tables.supports[k].offset];
        if (symbol == ANRAD_ABSENT || symbol >= lex->tables.supports[k].known)
            continue;
        const uint32_t links = lex->first_row[k] + symbol;
        if (lex->dense_row[links])
            fired->dense[dense_count++] = lex->dense + (size_t)lex->dense_row[links] * lex->stride;
        else if (lex->tables.row_starts[links] < lex->tables.row_starts[links + 1])
            fired->sparse[sparse_count++] = links;
    }
    fired->dense_count = dense_count;
    fired->sparse_count = sparse_count;
}

static inline int32_t dense_excitation(const fired_rows *fired, uint32_t symbol)
{
    int32_t sum = 0;
    for (uint32_t k = 0; k < fired->dense_count; k++)
        sum += fired->dense[k][symbol];
    return sum;
}

static inline int32_t excitation(const lexicon *lex, const fired_rows *fired, int32_t symbol)
{
    if (symbol < 0)
        return 0;
    const anrad_tables *tables = &lex->tables;
    int32_t sum = dense_excitation(fired, (uint32_t)symbol);
    for (uint32_t k = 0; k < fired->sparse_count; k++) {
        uint32_t link = tables->row_starts[fired->sparse[k]];
        uint32_t span = tables->row_starts[fired->sparse[k] + 1] - link;
        for (; span > 1; span -= span / 2)
            link += tables->targets[link + span / 2] <= symbol ? span / 2 : 0;
        sum += tables->targets[link] == symbol ? tables->weights[link] : 0;
    }
    return sum;
}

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
