/* Confabulation recall (Chen et al., equations 1 to 4, as amended in docs/method.md).
 *
 * Only the reference needs every candidate symbol. It depends on the supports alone, so it is
 * cached by them, and an unseen symbol scores 1 whatever the reference is. Input that defeats
 * the caches costs one pass over each lexicon whose observed symbol is known. */
#include <stdlib.h>
#include <string.h>

#include "cache.h"
#include "excite.h"

#define MAX_WIDTH 65536
#define WIDTH_WORTH_CACHING 256
#define LEXICON_BITS 13 /* a network has at most 8192 lexicons */
#define NO_ROW UINT32_MAX

struct anrad_worker {
    anrad_network *const *networks;
    sum_rows_function *sum_rows;
    int16_t *excitations;
    uint32_t features;
    bool window_fits_key;
    cache_key window_mask;
    cache scores;     /* by whole windows */
    cache references; /* by support symbols */
};

anrad_worker *anrad_worker_new(anrad_network *const *networks, uint32_t features, uint32_t window,
                               int instructions)
{
    anrad_worker *worker = calloc(1, sizeof *worker);
    int16_t *excitations = aligned_alloc(LANES * sizeof(int16_t), MAX_WIDTH * sizeof(int16_t));
    if (!worker || !excitations) {
        free(worker);
        free(excitations);
        return NULL;
    }
    worker->networks = networks;
    worker->sum_rows = anrad_sum_rows_for(instructions);
    worker->excitations = excitations;
    worker->features = features;
    worker->window_fits_key = features * window <= CACHE_KEY_SYMBOLS;
    for (uint32_t s = 0; worker->window_fits_key && s < features * window; s++)
        worker->window_mask.symbols[CACHE_KEY_SYMBOLS - 1 - s] = UINT16_MAX;
    return worker;
}

void anrad_worker_free(anrad_worker *worker)
{
    free(worker->excitations);
    free(worker);
}

/* The row of links that support k fires. An absent or unseen support fires none. */
static inline uint32_t fired_row(const lexicon *lex, uint32_t k, const uint16_t *row)
{
    const anrad_cell *support = &lex->tables.supports[k];
    const uint32_t symbol = row[support->offset];
    return symbol != ANRAD_ABSENT && symbol < support->known ? lex->first_row[k] + symbol : NO_ROW;
}

/* Fills worker->excitations for every symbol, and returns the highest. */
static int32_t excite_all(anrad_worker *worker, const lexicon *lex, const uint16_t *row)
{
    const anrad_tables *tables = &lex->tables;
    const int16_t *dense[ANRAD_MAX_SUPPORTS + 1];
    uint32_t sparse[ANRAD_MAX_SUPPORTS];
    uint32_t dense_count = 1, sparse_count = 0;
    dense[0] = lex->dense;
    for (uint32_t k = 0; k < tables->support_count; k++) {
        const uint32_t fired = fired_row(lex, k, row);
        if (fired == NO_ROW)
            continue;
        if (lex->dense_row[fired])
            dense[dense_count++] = lex->dense + (size_t)lex->dense_row[fired] * lex->width;
        else
            sparse[sparse_count++] = fired;
    }
    int16_t *excitations = worker->excitations;
    int32_t highest = worker->sum_rows(dense, dense_count, lex->width, excitations);
    /* No weight is negative, so the highest partial sum is the highest whole one. */
    for (uint32_t k = 0; k < sparse_count; k++) {
        const uint32_t end = tables->row_starts[sparse[k] + 1];
        for (uint32_t link = tables->row_starts[sparse[k]]; link < end; link++) {
            const int32_t sum = excitations[tables->targets[link]] + tables->weights[link];
            excitations[tables->targets[link]] = (int16_t)sum;
            highest = sum > highest ? sum : highest;
        }
    }
    return highest;
}

static inline int32_t link_weight(const lexicon *lex, uint32_t fired, uint32_t symbol)
{
    const anrad_tables *tables = &lex->tables;
    if (lex->dense_row[fired])
        return lex->dense[(size_t)lex->dense_row[fired] * lex->width + symbol];
    uint32_t link = tables->row_starts[fired];
    uint32_t span = tables->row_starts[fired + 1] - link;
    if (!span)
        return 0;
    for (; span > 1; span -= span / 2)
        link += tables->targets[link + span / 2] <= symbol ? span / 2 : 0;
    return tables->targets[link] == symbol ? tables->weights[link] : 0;
}

static inline int32_t excite_one(const lexicon *lex, const uint16_t *row, uint32_t symbol)
{
    int32_t excitation = lex->dense[symbol];
    for (uint32_t k = 0; k < lex->tables.support_count; k++) {
        const uint32_t fired = fired_row(lex, k, row);
        excitation += fired == NO_ROW ? 0 : link_weight(lex, fired, symbol);
    }
    return excitation;
}

static inline int32_t symbol_for(const lexicon *lex, uint64_t key)
{
    return key >= ANRAD_KEY_UNSEEN ? -1 : *slot_of(lex, key) - 1;
}

static inline uint32_t shortfall(int32_t highest, int32_t observed)
{
    return highest ? (uint32_t)(highest - observed) * ANRAD_SCORE_ONE / (uint32_t)highest : 0;
}

static inline uint32_t lexicon_score(anrad_worker *worker, const lexicon *lex, uint32_t owner,
                                     const uint16_t *row, int32_t symbol)
{
    if (symbol < 0 && lex->has_prior)
        return ANRAD_SCORE_ONE;
    if (symbol < 0 || lex->width <= WIDTH_WORTH_CACHING) {
        const int32_t highest = excite_all(worker, lex, row);
        return shortfall(highest, symbol < 0 ? 0 : worker->excitations[symbol]);
    }
    cache_key key = {.words = {0, 0}};
    for (uint32_t k = 0; k < lex->tables.support_count; k++) {
        key.words[1] = key.words[1] << 16 | key.words[0] >> 48;
        key.words[0] = key.words[0] << 16 | row[lex->tables.supports[k].offset];
    }
    cache_entry *entry = cache_entry_for(worker->references, key, owner);
    if (!cache_holds(entry, key, owner))
        *entry = (cache_entry){key, owner, (uint16_t)excite_all(worker, lex, row)};
    return shortfall(entry->value, excite_one(lex, row, (uint32_t)symbol));
}

/* The mean over the lexicons whose parts are all there. */
static uint16_t frame_score(anrad_worker *worker, int32_t network, const uint16_t *row)
{
    const anrad_network *net = worker->networks[network];
    const uint32_t first_owner = (uint32_t)(network + 1) << LEXICON_BITS;
    uint32_t sum = 0, tested = 0;
    for (uint32_t l = 0; l < net->count; l++) {
        const lexicon *lex = &net->lexicons[l];
        const uint64_t key = key_of(lex->tables.parts, lex->tables.part_count, row);
        if (key == ANRAD_KEY_ABSENT)
            continue;
        sum += lexicon_score(worker, lex, first_owner + l, row, symbol_for(lex, key));
        tested++;
    }
    return (uint16_t)(tested ? sum / tested : 0);
}

void anrad_recall(anrad_worker *worker, const uint16_t *tape, const uint32_t *positions,
                  const int32_t *network, size_t count, uint16_t *scores)
{
    for (size_t i = 0; i < count; i++) {
        const uint16_t *row = tape + positions[i];
        if (!worker->window_fits_key) {
            scores[i] = frame_score(worker, network[i], row);
            continue;
        }
        cache_key key;
        memcpy(&key, row + worker->features - CACHE_KEY_SYMBOLS, sizeof key);
        key.words[0] &= worker->window_mask.words[0];
        key.words[1] &= worker->window_mask.words[1];
        const uint32_t owner = (uint32_t)network[i] + 1;
        cache_entry *entry = cache_entry_for(worker->scores, key, owner);
        if (!cache_holds(entry, key, owner))
            *entry = (cache_entry){key, owner, frame_score(worker, network[i], row)};
        scores[i] = entry->value;
    }
}

void anrad_introspect(anrad_worker *worker, int32_t network, const uint16_t *row,
                      anrad_verdict *verdicts)
{
    const anrad_network *net = worker->networks[network];
    for (uint32_t l = 0; l < net->count; l++) {
        const lexicon *lex = &net->lexicons[l];
        const uint64_t key = key_of(lex->tables.parts, lex->tables.part_count, row);
        const int32_t symbol = symbol_for(lex, key);
        const int32_t highest = excite_all(worker, lex, row);
        const uint32_t score = shortfall(highest, symbol < 0 ? 0 : worker->excitations[symbol]);
        int32_t reference = highest ? 0 : -1;
        while (highest && worker->excitations[reference] != highest)
            reference++;
        verdicts[l] = (anrad_verdict){key == ANRAD_KEY_ABSENT ? -1 : (int32_t)score, symbol,
                                      reference};
    }
}
