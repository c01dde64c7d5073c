/* Confabulation recall (Chen et al., equations 1 to 4, as amended in docs/method.md).
 *
 * Only the reference needs every candidate symbol. It depends on the supports alone, so it is
 * tabulated or cached by them, and an unseen symbol scores 1 whatever the reference is. At worst,
 * input that defeats the caches costs one pass over each lexicon whose observed symbol is known. */
#include <stdlib.h>
#include <string.h>

#include "cache.h"
#include "search.h"

#define LONGEST_RUN 8192
#define OPEN 0x10000u /* above any score */
#define LEXICON_BITS 13 /* a network has at most 8192 lexicons */

struct anrad_worker {
    anrad_network *const *networks;
    searcher search;
    uint32_t features;
    bool window_fits_key;
    cache_key window_mask;
    cache scores;     /* by whole windows */
    cache references; /* by support symbols */
};

anrad_worker *anrad_worker_new(anrad_network *const *networks, uint32_t features, uint32_t window,
                               int instructions, uint32_t cache_bits)
{
    anrad_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    const size_t tile_bytes = LANES * sizeof(int16_t);
    worker->search.bounds = aligned_alloc(tile_bytes, MAX_WIDTH / LANES * sizeof(int16_t));
    worker->scores = (cache){calloc(1u << cache_bits, sizeof(cache_entry)), cache_bits};
    worker->references = (cache){calloc(1u << cache_bits, sizeof(cache_entry)), cache_bits};
    if (!worker->search.bounds || !worker->scores.entries || !worker->references.entries) {
        anrad_worker_free(worker);
        return NULL;
    }
    worker->networks = networks;
    worker->search.kernels = anrad_kernels_for(instructions);
    worker->features = features;
    worker->window_fits_key = features * window <= CACHE_KEY_SYMBOLS;
    for (uint32_t s = 0; worker->window_fits_key && s < features * window; s++)
        worker->window_mask.symbols[CACHE_KEY_SYMBOLS - 1 - s] = UINT16_MAX;
    return worker;
}

void anrad_worker_free(anrad_worker *worker)
{
    free(worker->search.bounds);
    free(worker->scores.entries);
    free(worker->references.entries);
    free(worker);
}

static inline cache_key supports_key(const lexicon *lex, const uint16_t *row)
{
    cache_key key = {.words = {0, 0}};
    for (uint32_t k = 0; k < lex->tables.support_count; k++) {
        key.words[1] = key.words[1] << 16 | key.words[0] >> 48;
        key.words[0] = key.words[0] << 16 | row[lex->tables.supports[k].offset];
    }
    return key;
}

/* The highest excitation, from the model's table or the cache where it can be. */
static inline int32_t known_highest(anrad_worker *worker, const lexicon *lex, uint32_t owner,
                                    const uint16_t *row, const fired_rows *fired, int32_t observed)
{
    if (lex->tables.references)
        return tabulated_highest(lex, row, observed);
    const cache_key key = supports_key(lex, row);
    cache_entry *entry = cache_entry_for(worker->references, key, owner);
    if (!cache_holds(entry, key, owner))
        *entry = (cache_entry){key, owner,
                               (uint32_t)highest_excitation(&worker->search, lex, fired, observed)};
    return (int32_t)entry->value;
}

/* A frame that the cache of whole windows could not answer. */
typedef struct {
    const uint16_t *row;
    cache_entry *entry;
    int32_t network;
} open_frame;

/* Inlined for a constant number of `parts`, so that its loop is unrolled. */
static inline __attribute__((always_inline)) void add_digits(const lexicon *lex, uint32_t first,
                                                             const uint32_t parts,
                                                             const uint16_t *const *rows,
                                                             uint32_t count, uint64_t *restrict keys)
{
    const anrad_cell *cells = lex->tables.parts + first;
    const uint64_t *digits = lex->digits + (size_t)first * DIGITS;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t key = first ? keys[i] : 0;
        for (size_t p = 0; p < parts; p++) {
            const size_t symbol = rows[i][cells[p].offset];
            key += digits[p * DIGITS + (symbol < DIGITS ? symbol : DIGITS - 1)];
        }
        keys[i] = key;
    }
}

/* Each step runs over all the frames before the next, so that their cache misses overlap. */
static void find_symbols(const lexicon *lex, const uint16_t *const *rows, uint32_t count,
                         int32_t *restrict symbols)
{
    const uint32_t parts = lex->tables.part_count;
    uint64_t keys[GROUP];
    if (!lex->digits) {
        for (uint32_t i = 0; i < count; i++)
            keys[i] = key_of(lex->tables.parts, parts, rows[i]);
        for (uint32_t i = 0; i < count; i++)
            symbols[i] = symbol_for(lex, keys[i]);
        return;
    }
    uint32_t done = (parts - 1) % 3 + 1;
    if (done == 1)
        add_digits(lex, 0, 1, rows, count, keys);
    else if (done == 2)
        add_digits(lex, 0, 2, rows, count, keys);
    else
        add_digits(lex, 0, 3, rows, count, keys);
    for (; done < parts; done += 3)
        add_digits(lex, done, 3, rows, count, keys);
    for (uint32_t i = 0; i < count; i++)
        symbols[i] = keys[i] < DIGIT_UNSEEN   ? *slot_of(lex, keys[i]) - 1
                     : keys[i] < DIGIT_ABSENT ? UNSEEN
                                              : UNTESTED;
}

static void test_lexicon(anrad_worker *worker, const lexicon *lex, uint32_t owner,
                         const uint16_t *const *rows, uint32_t count, uint32_t *totals,
                         uint32_t *restrict tested)
{
    int32_t symbols[GROUP];
    find_symbols(lex, rows, count, symbols);
    for (size_t i = 0; i < count; i++)
        tested[i] += symbols[i] != UNTESTED;
    if (lex->width <= NARROW && !lex->tables.references) {
        worker->search.kernels.narrow(lex, rows, symbols, count, totals);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (symbols[i] == UNTESTED)
            continue;
        if (symbols[i] == UNSEEN && lex->has_prior) {
            totals[i] += ANRAD_SCORE_ONE;
            continue;
        }
        fired_rows fired;
        fire(lex, rows[i], &fired);
        const int32_t observed = excitation(lex, &fired, symbols[i]);
        totals[i] += shortfall(known_highest(worker, lex, owner, rows[i], &fired, observed), observed);
    }
}

static void test_frames(anrad_worker *worker, open_frame *frames, uint32_t count, uint16_t *scores)
{
    const uint16_t *rows[GROUP];
    uint32_t totals[GROUP], tested[GROUP];
    for (uint32_t i = 0; i < count; i++) {
        rows[i] = frames[i].row;
        totals[i] = tested[i] = 0;
    }
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        const int32_t index = frames[start].network;
        while (end < count && frames[end].network == index)
            end++;
        const anrad_network *network = worker->networks[index];
        const uint32_t first_owner = (uint32_t)(index + 1) << LEXICON_BITS;
        for (uint32_t l = 0; l < network->count; l++)
            test_lexicon(worker, &network->lexicons[l], first_owner + l, rows + start, end - start,
                         totals + start, tested + start);
    }
    for (uint32_t i = 0; i < count; i++)
        scores[i] = frame_score(totals[i], tested[i]);
}

/* Scores frames until GROUP of them are open, and returns how many that was. Meanwhile an open
 * window's cache entry holds OPEN plus its number, so that its repeats wait for it. */
static size_t recall_through_cache(anrad_worker *worker, const uint16_t *tape,
                                   const uint32_t *positions, const int32_t *network, size_t count,
                                   uint16_t *scores)
{
    open_frame open[GROUP];
    uint16_t open_scores[GROUP];
    uint16_t waiting[LONGEST_RUN];
    uint32_t open_count = 0, waiting_count = 0;
    const cache_key mask = worker->window_mask;
    const cache known = worker->scores;
    const uint16_t *key_starts = tape + worker->features;
    size_t done = 0;
    for (; done < count && done < LONGEST_RUN && open_count < GROUP; done++) {
        cache_key key;
        memcpy(&key, key_starts + positions[done] - CACHE_KEY_SYMBOLS, sizeof key);
        key.words[0] &= mask.words[0];
        key.words[1] &= mask.words[1];
        const uint32_t owner = (uint32_t)network[done] + 1;
        cache_entry *entry = cache_entry_for(known, key, owner);
        if (!cache_holds(entry, key, owner)) {
            *entry = (cache_entry){key, owner, OPEN + open_count};
            open[open_count++] = (open_frame){tape + positions[done], entry, network[done]};
        }
        scores[done] = (uint16_t)entry->value;
        waiting[waiting_count] = (uint16_t)done;
        waiting_count += entry->value >= OPEN;
    }
    test_frames(worker, open, open_count, open_scores);
    for (uint32_t i = 0; i < open_count; i++) /* in order: a later window may have taken over */
        open[i].entry->value = open_scores[i];
    for (uint32_t i = 0; i < waiting_count; i++)
        scores[waiting[i]] = open_scores[scores[waiting[i]]];
    return done;
}

static size_t recall_directly(anrad_worker *worker, const uint16_t *tape, const uint32_t *positions,
                              const int32_t *network, size_t count, uint16_t *scores)
{
    open_frame open[GROUP];
    const uint32_t most = worker->features > 16 ? GROUP / 4 : GROUP; /* their rows fit the cache */
    const uint32_t open_count = count < most ? (uint32_t)count : most;
    for (uint32_t i = 0; i < open_count; i++)
        open[i] = (open_frame){.row = tape + positions[i], .network = network[i]};
    test_frames(worker, open, open_count, scores);
    return open_count;
}

void anrad_recall(anrad_worker *worker, const uint16_t *tape, const uint32_t *positions,
                  const int32_t *network, size_t count, uint16_t *scores)
{
    for (size_t done = 0; done < count;)
        done += (worker->window_fits_key ? recall_through_cache : recall_directly)(
            worker, tape, positions + done, network + done, count - done, scores + done);
}

void anrad_highest(anrad_worker *worker, int32_t network, uint32_t lexicon_index,
                   const uint16_t *tape, const uint32_t *positions, size_t count, int16_t *highest)
{
    const lexicon *lex = &worker->networks[network]->lexicons[lexicon_index];
    for (size_t i = 0; i < count; i++) {
        fired_rows fired;
        fire(lex, tape + positions[i], &fired);
        highest[i] = (int16_t)highest_excitation(&worker->search, lex, &fired, 0);
    }
}

void anrad_introspect(anrad_worker *worker, int32_t network, const uint16_t *row, int32_t *scores)
{
    const anrad_network *net = worker->networks[network];
    for (uint32_t l = 0; l < net->count; l++) {
        const lexicon *lex = &net->lexicons[l];
        const int32_t symbol = symbol_for(lex, key_of(lex->tables.parts, lex->tables.part_count, row));
        fired_rows fired;
        fire(lex, row, &fired);
        const int32_t observed = excitation(lex, &fired, symbol);
        const int32_t highest = highest_excitation(&worker->search, lex, &fired, observed);
        scores[l] = symbol == UNTESTED ? -1 : (int32_t)shortfall(highest, observed);
    }
}

int32_t anrad_reference(anrad_worker *worker, int32_t network, uint32_t lexicon_index,
                        const uint16_t *row)
{
    const lexicon *lex = &worker->networks[network]->lexicons[lexicon_index];
    fired_rows fired;
    fire(lex, row, &fired);
    const int32_t highest = highest_excitation(&worker->search, lex, &fired, 0);
    int32_t reference = highest ? 0 : -1;
    while (highest && excitation(lex, &fired, reference) != highest)
        reference++;
    return reference;
}
