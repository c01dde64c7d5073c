/* Protobuf's wire format. The last of a field counts, and repeats of a message merge. */
#include "cells.h"

enum { VARINT, FIXED_64, SIZED, GROUP_START, GROUP_END, FIXED_32 };

typedef struct {
    uint64_t number;
    uint32_t type;
    uint64_t value; /* of a varint or a fixed number */
    const uint8_t *start;
} wire_field;

static inline bool take_varint(cursor *in, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        *value |= (uint64_t)(*in->at & 0x7f) << shift;
        if (*in->at++ < 0x80)
            return true;
    }
    return false;
}

static inline bool take_one(cursor *in, wire_field *field)
{
    uint64_t tag, size = 0;
    if (!take_varint(in, &tag) || tag > UINT32_MAX)
        return false;
    *field = (wire_field){tag >> 3, tag & 7, 0, in->at};
    if (!field->number || field->type > FIXED_32)
        return false;
    if (field->type == VARINT)
        return take_varint(in, &field->value);
    if (field->type == SIZED && !take_varint(in, &size))
        return false;
    size = field->type == FIXED_64 ? 8 : field->type == FIXED_32 ? 4 : size;
    if (size > (uint64_t)(in->end - in->at))
        return false;
    for (int n = 0; n < 4 && field->type == FIXED_32; n++)
        field->value |= (uint64_t)in->at[n] << 8 * n;
    field->start = in->at;
    in->at += size;
    return true;
}

/* A group is taken whole. */
static inline bool take_field(cursor *in, wire_field *field)
{
    if (!take_one(in, field))
        return false;
    wire_field inner;
    for (size_t depth = field->type == GROUP_START; depth;) {
        if (!take_one(in, &inner))
            return false;
        depth = depth + (inner.type == GROUP_START) - (inner.type == GROUP_END);
    }
    return field->type != GROUP_END;
}

static bool take_message(cursor in, uint32_t message)
{
    set_span(&in, message, in.at, in.end);
    for (wire_field found; in.at < in.end;) {
        if (!take_field(&in, &found))
            return false;
        const uint32_t field =
            found.number < PROTOBUF_NUMBERS ? in.splitter->children[message][found.number] : 0;
        const uint32_t kind = in.splitter->kinds[field];
        if (!field || found.type != (kind & 7))
            continue;
        if (kind == PROTOBUF_MESSAGE) {
            if (!take_message((cursor){in.splitter, in.text, found.start, in.at}, field))
                return false;
        } else if (kind == PROTOBUF_BYTES) {
            set_span(&in, field, found.start, in.at);
        } else {
            const union { uint32_t bits; float number; } single = {(uint32_t)found.value};
            cell_of(&in, field)->number = kind == PROTOBUF_FLOAT ? single.number : (double)found.value;
        }
    }
    return true;
}

void split_protobuf(field_splitter *splitter, const uint8_t *text, size_t size, uint32_t number)
{
    cursor in = {splitter, text, text + splitter->at, text + size};
    for (wire_field found; in.at < in.end && splitter->count < splitter->room;) {
        splitter->is_broken = !take_field(&in, &found);
        if (!splitter->is_broken && found.number == number && found.type == SIZED) {
            clear_record(&in);
            splitter->is_broken = !take_message((cursor){splitter, text, found.start, in.at}, 0);
            splitter->count += !splitter->is_broken;
        }
        if (splitter->is_broken)
            return;
        splitter->at = (size_t)(in.at - text);
    }
}
