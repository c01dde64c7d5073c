/* Equations 1 to 4 for one lexicon on one frame. The C runtime and the CUDA kernels both use these. */
#pragma once
#include "lexicon.h"

SHARED int32_t symbol_for(const lexicon *lex, uint64_t key)
{
    return key == ANRAD_KEY_ABSENT ? UNTESTED : key == ANRAD_KEY_UNSEEN ? UNSEEN : *slot_of(lex, key) - 1;
}

/* The rows of links that a frame's supports fire. An absent or unseen support fires none. */
typedef struct {
    const int16_t *dense[ANRAD_MAX_SUPPORTS + 1]; /* the priors first */
    uint32_t sparse[ANRAD_MAX_SUPPORTS];
    uint32_t dense_count;
    uint32_t sparse_count;
} fired_rows;

SHARED void fire(const lexicon *lex, const uint16_t *row, fired_rows *fired)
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

SHARED int32_t dense_excitation(const fired_rows *fired, uint32_t symbol)
{
    int32_t sum = 0;
    for (uint32_t k = 0; k < fired->dense_count; k++)
        sum += fired->dense[k][symbol];
    return sum;
}

SHARED int32_t excitation(const lexicon *lex, const fired_rows *fired, int32_t symbol)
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

/* For a lexicon that has a table of references. Loading cannot check that the table is right. */
SHARED int32_t tabulated_highest(const lexicon *lex, const uint16_t *row, int32_t observed)
{
    size_t at = 0;
    for (uint32_t k = 0; k < lex->tables.support_count; k++) {
        const anrad_cell *support = &lex->tables.supports[k];
        const uint32_t symbol = row[support->offset];
        at = at * support->known + (symbol < support->known ? symbol : ANRAD_ABSENT);
    }
    return lex->tables.references[at] > observed ? lex->tables.references[at] : observed;
}

SHARED uint32_t shortfall(int32_t highest, int32_t observed)
{
    return highest ? (uint32_t)(highest - observed) * ANRAD_SCORE_ONE / (uint32_t)highest : 0;
}

/* A frame's score is the mean over the lexicons whose parts are all there. */
SHARED uint16_t frame_score(uint32_t total, uint32_t tested)
{
    return (uint16_t)(tested ? total / tested : 0);
}
