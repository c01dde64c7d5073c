/* What the splitters share: filling the cells of the record that is being read. */
#pragma once
#include <stdbool.h>
#include <string.h>

#include "splitter.h"

typedef struct {
    field_splitter *splitter;
    const uint8_t *text, *at, *end;
} cursor;

static inline field_cell *cell_of(const cursor *in, uint32_t field)
{
    return &in->splitter->cells[field * in->splitter->room + in->splitter->count];
}

static inline void clear_record(const cursor *in)
{
    for (uint32_t field = 0; field < in->splitter->fields; field++)
        memset(cell_of(in, field), 0xff, sizeof(field_cell));
}

static inline void set_span(const cursor *in, uint32_t field, const uint8_t *start,
                            const uint8_t *end)
{
    *cell_of(in, field) = (field_cell){{(int32_t)(start - in->text), (int32_t)(end - start)}};
}

/* `name` is its last eight bytes. Says false if the record has that field already. */
static inline bool set_named(const cursor *in, uint64_t name, const uint8_t *start,
                             const uint8_t *end)
{
    for (uint32_t field = 2; field < in->splitter->fields; field++) {
        if (in->splitter->names[field] != name)
            continue;
        const bool is_new = cell_of(in, field)->span.size < 0;
        set_span(in, field, start, end);
        return is_new;
    }
    return true;
}

static inline bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline void skip_space(cursor *in)
{
    while (in->at < in->end && is_space(*in->at))
        in->at++;
}

static inline bool take(cursor *in, uint8_t byte)
{
    const bool is_there = in->at < in->end && *in->at == byte;
    in->at += is_there;
    return is_there;
}

static inline bool take_after_space(cursor *in, uint8_t byte)
{
    skip_space(in);
    return take(in, byte);
}
