/* The members of one JSON object on each line. Of a nested value only the end is sought. */
#include "cells.h"

#define LONGEST_CLOCK 61

/* From behind the opening quote. `name` gets the last eight bytes. */
static inline bool take_string(cursor *in, uint64_t *name)
{
    for (*name = 0; in->at < in->end && *in->at != '"' && *in->at >= ' '; in->at++) {
        *name = *name << 8 | *in->at;
        in->at += *in->at == '\\' && in->at + 1 < in->end;
    }
    return take(in, '"');
}

static inline bool skip_nested(cursor *in)
{
    uint64_t unused;
    for (size_t depth = 1; in->at < in->end;) {
        const uint8_t byte = *in->at++;
        if (byte == '"' && !take_string(in, &unused))
            return false;
        depth += byte == '{' || byte == '[';
        if ((byte == '}' || byte == ']') && !--depth)
            return true;
    }
    return false;
}

static inline bool is_in_scalar(uint8_t byte)
{
    return byte - (unsigned)'0' < 10 || byte == '.' || byte == '-' || byte == '+' ||
           (byte | 0x20) - (unsigned)'a' < 26;
}

static inline bool take_member(cursor *in)
{
    uint64_t name, unused;
    if (!take_after_space(in, '"') || !take_string(in, &name) || !take_after_space(in, ':'))
        return false;
    skip_space(in);
    const uint8_t *value = in->at;
    if (take(in, '"'))
        return take_string(in, &unused) && set_named(in, name, value + 1, in->at - 1);
    if (take(in, '{') || take(in, '['))
        return skip_nested(in) && set_named(in, name, value, in->at);
    while (in->at < in->end && is_in_scalar(*in->at))
        in->at++;
    if (in->at - value == 4 && !memcmp(value, "null", 4))
        return true;
    return in->at > value && set_named(in, name, value, in->at);
}

static inline bool take_object(cursor *in)
{
    if (!take_after_space(in, '{'))
        return false;
    if (take_after_space(in, '}'))
        return true;
    do {
        if (!take_member(in))
            return false;
    } while (take_after_space(in, ','));
    return take(in, '}');
}

void split_json(field_splitter *splitter, const uint8_t *text, size_t size)
{
    for (; splitter->at < size && splitter->count < splitter->room; splitter->count++) {
        const uint8_t *line = text + splitter->at, *end = memchr(line, '\n', size - splitter->at);
        if (!end)
            return;
        cursor in = {splitter, text, line, end};
        clear_record(&in);
        set_span(&in, 0, line, end);
        if (*line >= '0' && *line <= '9')
            while (in.at < end && in.at - line < LONGEST_CLOCK && *in.at != '{')
                in.at++;
        const uint8_t *start = in.at;
        const bool is_object = take_object(&in);
        skip_space(&in);
        if (is_object && in.at == end)
            set_span(&in, 1, start, end);
        splitter->at = (size_t)(end + 1 - text);
    }
}
