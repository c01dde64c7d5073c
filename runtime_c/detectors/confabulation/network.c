/* Builds a network's indexes. They take at most a fixed multiple of the tables' own size. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lexicon.h"

/* A row is spread out once adding it a vector at a time beats adding its links one by one. */
#define SYMBOLS_PER_LINK_IF_DENSE 32
#define SMALL_KEY_SPACE 1024
#define SLOTS_PER_SYMBOL 4 /* few probes even for keys that are not there */

static void *zeroed(size_t count, size_t size)
{
    const size_t vector = LANES * sizeof(int16_t);
    const size_t bytes = (count * size / vector + 1) * vector;
    void *memory = aligned_alloc(vector, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

static bool index_keys(lexicon *lex)
{
    const anrad_tables *tables = &lex->tables;
    uint64_t slot_count = 1;
    for (uint32_t p = 0; p < tables->part_count; p++)
        slot_count *= tables->parts[p].radix;

    uint32_t bits = 1;
    while (1u << bits < SMALL_KEY_SPACE + SLOTS_PER_SYMBOL * tables->symbol_count)
        bits++;
    if (slot_count > SMALL_KEY_SPACE + (2u << bits)) {
        lex->hash_bits = bits;
        slot_count = 1u << bits;
    }
    lex->slot_count = (uint32_t)slot_count;
    if (!(lex->slots = zeroed(slot_count, sizeof *lex->slots)))
        return false;
    for (uint32_t t = 0; t < tables->symbol_count; t++)
        *slot_of(lex, tables->keys[t]) = (uint16_t)(t + 1);
    return true;
}

static bool tabulate_digits(lexicon *lex)
{
    const anrad_tables *tables = &lex->tables;
    uint64_t place = 1;
    for (uint32_t p = 0; p < tables->part_count; p++) {
        place *= tables->parts[p].radix;
        if (tables->parts[p].known >= DIGITS || place >= DIGIT_UNSEEN)
            return true;
    }
    if (!(lex->digits = zeroed(tables->part_count * DIGITS, sizeof *lex->digits)))
        return false;
    for (uint32_t p = 0; p < tables->part_count; p++) {
        anrad_cell alone = tables->parts[p];
        alone.offset = 0;
        place /= alone.radix;
        for (uint16_t symbol = 0; symbol < DIGITS; symbol++) {
            const uint64_t digit = key_of(&alone, 1, &symbol);
            lex->digits[p * DIGITS + symbol] = digit == ANRAD_KEY_ABSENT   ? DIGIT_ABSENT
                                               : digit == ANRAD_KEY_UNSEEN ? DIGIT_UNSEEN
                                                                           : digit * place;
        }
    }
    return true;
}

static bool find_offsets(lexicon *lex, uint32_t rows, uint32_t row_of_zeros)
{
    if (!(lex->offsets = zeroed(rows, sizeof *lex->offsets)))
        return false;
    for (uint32_t row = 0; row < rows; row++)
        lex->offsets[row] = (lex->dense_row[row] ? lex->dense_row[row] : row_of_zeros) * lex->stride;
    for (uint32_t k = 0; k < lex->tables.support_count; k++)
        lex->offsets[lex->first_row[k] + ANRAD_ABSENT] = row_of_zeros * lex->stride;
    return true;
}

static void set_weight(lexicon *lex, uint32_t dense_row, uint32_t symbol, int16_t weight)
{
    int16_t *row = lex->dense + (size_t)dense_row * lex->stride;
    row[symbol] = weight;
    if (lex->width > NARROW && weight > row[lex->width + symbol / LANES])
        row[lex->width + symbol / LANES] = weight;
}

static bool spread_rows(lexicon *lex)
{
    const anrad_tables *tables = &lex->tables;
    uint32_t rows = 0, dense_rows = 1;
    for (uint32_t k = 0; k < tables->support_count; k++) {
        lex->first_row[k] = rows;
        rows += tables->supports[k].known;
    }
    if (!(lex->dense_row = zeroed(rows, sizeof *lex->dense_row)))
        return false;
    for (uint32_t row = 0; row < rows; row++) {
        const uint32_t links = tables->row_starts[row + 1] - tables->row_starts[row];
        if (links && (lex->width <= NARROW || links * SYMBOLS_PER_LINK_IF_DENSE >= lex->width))
            lex->dense_row[row] = dense_rows++;
    }
    lex->row_count = rows;
    lex->dense_count = dense_rows;
    if (!(lex->dense = zeroed((size_t)(dense_rows + 1) * lex->stride, sizeof *lex->dense)))
        return false;
    for (uint32_t t = 0; t < tables->symbol_count; t++) {
        set_weight(lex, 0, t, tables->priors[t]);
        lex->has_prior |= tables->priors[t] > 0;
    }
    for (uint32_t row = 0; row < rows; row++) {
        const uint32_t end = lex->dense_row[row] ? tables->row_starts[row + 1] : 0;
        for (uint32_t link = tables->row_starts[row]; link < end; link++)
            set_weight(lex, lex->dense_row[row], tables->targets[link], tables->weights[link]);
    }
    return lex->width > NARROW || find_offsets(lex, rows, dense_rows);
}

static uint32_t whole_tiles(uint32_t count)
{
    return (count + LANES - 1) / LANES * LANES;
}

anrad_network *anrad_network_new(const anrad_tables *lexicons, uint32_t count)
{
    anrad_network *network = calloc(1, sizeof *network + count * sizeof(lexicon));
    if (!network)
        return NULL;
    network->count = count;
    for (uint32_t l = 0; l < count; l++) {
        lexicon *lex = &network->lexicons[l];
        lex->tables = lexicons[l];
        lex->width = whole_tiles(lexicons[l].symbol_count);
        lex->stride = lex->width + (lex->width > NARROW ? whole_tiles(lex->width / LANES) : 0);
        if (!index_keys(lex) || !tabulate_digits(lex) || !spread_rows(lex)) {
            anrad_network_free(network);
            return NULL;
        }
    }
    return network;
}

void anrad_network_free(anrad_network *network)
{
    for (uint32_t l = 0; l < network->count; l++) {
        free(network->lexicons[l].slots);
        free(network->lexicons[l].dense_row);
        free(network->lexicons[l].dense);
        free(network->lexicons[l].offsets);
        free(network->lexicons[l].digits);
    }
    free(network);
}

void anrad_keys(const anrad_cell *parts, uint32_t part_count, const uint16_t *tape,
                const uint32_t *positions, size_t count, uint64_t *keys)
{
    for (size_t i = 0; i < count; i++)
        keys[i] = key_of(parts, part_count, tape + positions[i]);
}
