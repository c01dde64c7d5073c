/* XML's tags and attributes. A piece that fails at the end of the text is cut, not broken. */
#include "cells.h"

static inline bool is_in_name(uint8_t byte)
{
    return (byte | 0x20) - (unsigned)'a' < 26 || byte - (unsigned)'0' < 11 /* and the colon */ ||
           byte == '-' || byte == '_' || byte == '.' || byte >= 0x80;
}

/* Gives its last eight bytes, or 0 for none. */
static inline uint64_t take_name(cursor *in)
{
    uint64_t name = 0;
    while (in->at < in->end && is_in_name(*in->at))
        name = name << 8 | *in->at++;
    return name;
}

static bool skip_past(cursor *in, const char *mark)
{
    for (const size_t size = strlen(mark); in->at < in->end; in->at++) {
        if (*in->at == *mark && (size_t)(in->end - in->at) >= size && !memcmp(in->at, mark, size)) {
            in->at += size;
            return true;
        }
    }
    return false;
}

static inline bool take_attribute(cursor *in)
{
    const uint64_t name = take_name(in);
    if (!name || !take_after_space(in, '='))
        return false;
    if (!take_after_space(in, '"') && !take(in, '\''))
        return false;
    const uint8_t *value = in->at, quote = value[-1];
    while (in->at < in->end && *in->at != quote && *in->at != '<' && *in->at)
        in->at++;
    return take(in, quote) && set_named(in, name, value, in->at - 1);
}

static inline bool take_start_tag(cursor *in)
{
    field_splitter *splitter = in->splitter;
    const uint8_t *start = in->at;
    const uint64_t name = take_name(in);
    if (!name || splitter->depth == SPLIT_DEEPEST || (splitter->has_root && !splitter->depth))
        return false;
    clear_record(in);
    set_span(in, 1, start, in->at);
    for (skip_space(in); in->at < in->end && *in->at != '/' && *in->at != '>'; skip_space(in))
        if (!take_attribute(in))
            return false;
    const bool is_empty = take(in, '/');
    if (!take(in, '>'))
        return false;
    set_span(in, 0, start - 1, in->at);
    splitter->open[splitter->depth] = name;
    splitter->depth += !is_empty;
    splitter->has_root = true;
    splitter->count++;
    return true;
}

static inline bool take_end_tag(cursor *in)
{
    field_splitter *splitter = in->splitter;
    const uint64_t name = take_name(in);
    if (!splitter->depth || splitter->open[splitter->depth - 1] != name ||
        !take_after_space(in, '>'))
        return false;
    splitter->depth--;
    return true;
}

/* A comment, or a document type that declares nothing. */
static inline bool skip_declaration(cursor *in)
{
    if (take(in, '-'))
        return take(in, '-') && skip_past(in, "-->");
    while (in->at < in->end && *in->at != '>' && *in->at != '[' && *in->at != '<')
        in->at++;
    return !in->splitter->has_root && take(in, '>');
}

static inline bool take_text(cursor *in)
{
    const uint8_t *start = in->at;
    while (in->splitter->depth && in->at < in->end && *in->at != '<' && *in->at)
        in->at++;
    if (in->at == in->end || *in->at != '<')
        return false;
    clear_record(in);
    set_span(in, 0, start, in->at);
    in->splitter->count++;
    return true;
}

void split_xml(field_splitter *splitter, const uint8_t *text, size_t size)
{
    cursor in = {splitter, text, text + splitter->at, text + size};
    for (bool is_whole = true; is_whole;) {
        skip_space(&in);
        splitter->at = (size_t)(in.at - text);
        if (in.at == in.end || splitter->count == splitter->room)
            return;
        is_whole = !take(&in, '<') ? take_text(&in)
                   : take(&in, '/') ? take_end_tag(&in)
                   : take(&in, '?') ? skip_past(&in, "?>")
                   : take(&in, '!') ? skip_declaration(&in)
                                    : take_start_tag(&in);
    }
    splitter->is_broken = in.at < in.end;
}
