/* A network as one block of memory for another address space. */
#include <string.h>

#include "lexicon.h"

#define ALIGNMENT 64

typedef struct {
    uint8_t *image;
    uint64_t address;
    size_t used;
} layout;

/* Returns where the copy will stand. */
static void *place(layout *out, const void *array, size_t bytes)
{
    if (!array)
        return NULL;
    const size_t at = out->used;
    out->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (out->image)
        memcpy(out->image + at, array, bytes);
    return (void *)(uintptr_t)(out->address + at);
}

static lexicon relocated(layout *out, lexicon lex)
{
    anrad_tables *tables = &lex.tables;
    const size_t links = tables->row_starts[lex.row_count];
    size_t combinations = 1;
    for (uint32_t k = 0; k < tables->support_count; k++)
        combinations *= tables->supports[k].known;
#define MOVE(array, count) array = place(out, array, (count) * sizeof *array)
    MOVE(tables->parts, tables->part_count);
    MOVE(tables->supports, tables->support_count);
    MOVE(tables->keys, tables->symbol_count);
    MOVE(tables->row_starts, lex.row_count + 1);
    MOVE(tables->targets, links);
    MOVE(tables->weights, links);
    MOVE(tables->references, combinations);
    MOVE(lex.dense, (size_t)lex.dense_count * lex.stride);
    MOVE(lex.dense_row, lex.row_count);
    MOVE(lex.slots, lex.slot_count);
#undef MOVE
    /* The first dense row holds the priors, and the other two serve only the CPU's vectors. */
    tables->priors = NULL;
    lex.offsets = NULL;
    lex.digits = NULL;
    return lex;
}

size_t anrad_network_image(const anrad_network *network, uint8_t *image, uint64_t address)
{
    layout out = {image, address, 0};
    place(&out, network, sizeof *network + network->count * sizeof(lexicon));
    for (uint32_t l = 0; l < network->count; l++) {
        const lexicon lex = relocated(&out, network->lexicons[l]);
        if (image)
            memcpy(image + offsetof(anrad_network, lexicons) + l * sizeof lex, &lex, sizeof lex);
    }
    return out.used;
}
