#define _GNU_SOURCE /* memmem */
#include "tokeniser.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Every scan below stops at a line feed, so none can pass the end of the text. */

#define HIGHEST_PID 99999999 /* the kernel's limit is 2^22 */
#define YEAR_2001 1e9        /* smaller times are -r's intervals */

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

static bool is_word(char c)
{
    return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_';
}

static const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

static bool skip_text(const char **at, const char *expected)
{
    size_t length = 0;
    for (; expected[length]; length++)
        if ((*at)[length] != expected[length])
            return false;
    *at += length;
    return true;
}

static const char *skip_past(const char *at, char closer)
{
    while (*at != '\n' && *at != closer)
        at++;
    return *at == closer ? at + 1 : at;
}

static double read_digits(const char **at)
{
    double value = 0;
    for (; is_digit(**at); ++*at)
        value = value * 10 + (**at - '0');
    return value;
}

typedef struct {
    const char *start;
    size_t length;
    uint32_t hash;
} word;

static inline word read_word(const char **at)
{
    word found = {*at, 0, 0};
    for (; is_word(found.start[found.length]); found.length++)
        found.hash = (found.hash + (uint8_t)found.start[found.length]) * 0x9e3779b1u;
    *at += found.length;
    return found;
}

static bool is_name(word name) { return name.length && name.length < CALL_NAME_BYTES; }

static inline uint16_t *slot_for(call_names *names, word name)
{
    for (uint32_t at = name.hash >> 17;; at = (at + 1) % CALL_NAME_SLOTS) {
        if (!names->slots[at])
            return &names->slots[at];
        const char *stored = names->text[names->slots[at] - 1];
        size_t same = 0;
        while (same < name.length && stored[same] == name.start[same])
            same++;
        if (same == name.length && !stored[same])
            return &names->slots[at];
    }
}

static inline int32_t code_for(call_names *names, word name)
{
    if (!is_name(name))
        return SPLIT_BAD_TEXT;
    uint16_t *slot = slot_for(names, name);
    if (!*slot) {
        if (names->count == CALL_NAME_LIMIT)
            return SPLIT_TOO_MANY_NAMES;
        memcpy(names->text[names->count], name.start, name.length);
        *slot = (uint16_t)++names->count;
    }
    return *slot - 1;
}

ptrdiff_t split_words(call_names *names, const char *text, size_t size, int32_t *codes,
                      size_t *fault)
{
    ptrdiff_t count = 0;
    for (const char *at = text; at < text + size; at++) {
        if (is_blank(*at) || *at == '\n')
            continue;
        const word name = read_word(&at);
        const int32_t code = is_blank(*at) || *at == '\n' ? code_for(names, name) : SPLIT_BAD_TEXT;
        if (code < 0) {
            *fault = (size_t)(name.start - text);
            return code;
        }
        codes[count++] = code;
    }
    return count;
}

ptrdiff_t split_pairs(call_names *names, const char *text, size_t size, const call_lines *out,
                      size_t *fault)
{
    ptrdiff_t count = 0;
    int32_t line = 0;
    for (const char *at = text; at < text + size; at++, line++) {
        at = skip_blanks(at);
        if (*at == '\n')
            continue;
        *fault = (size_t)(at - text);
        const double pid = read_digits(&at);
        if (!is_blank(*at) || pid > INT32_MAX)
            return SPLIT_BAD_TEXT;
        at = skip_blanks(at);
        const word name = read_word(&at);
        at = skip_blanks(at);
        const int32_t code = *at == '\n' ? code_for(names, name) : SPLIT_BAD_TEXT;
        if (code < 0)
            return code;
        out->pid[count] = (int32_t)pid;
        out->code[count] = code;
        out->line[count++] = line;
    }
    return count;
}

typedef struct {
    double time;
    int32_t pid;
    int kind; /* -1 if the line is not strace's */
    word name;
} strace_line;

/* "[pid  12] " on a terminal and "12  " in a file, with "<command>" after the number under -Y. */
static int32_t read_pid(const char **start)
{
    const char *at = *start;
    const bool bracketed = skip_text(&at, "[pid ");
    if (bracketed)
        at = skip_blanks(at);
    const double pid = read_digits(&at);
    if (*at == '<')
        at = skip_past(at, '>');
    if (!pid || pid > HIGHEST_PID || *at != (bracketed ? ']' : ' '))
        return 0;
    *start = at + 1;
    return (int32_t)pid;
}

/* -t, -tt, -ttt or -r. Only -ttt tells the date. */
static double read_time(const char **at)
{
    double seconds = read_digits(at);
    if (skip_text(at, ".")) {
        const char *fraction = *at;
        const double digits = read_digits(at);
        seconds += digits / pow(10, (double)(*at - fraction));
    }
    while (is_digit(**at) || **at == ':' || **at == '.')
        ++*at;
    return seconds >= YEAR_2001 ? seconds : NAN;
}

static strace_line parse_strace_line(const char *at)
{
    strace_line line = {.pid = read_pid(&at), .kind = -1};
    at = skip_blanks(at);
    line.time = read_time(&at);
    at = skip_blanks(at);
    if (skip_text(&at, "(+")) /* -r beside -t */
        at = skip_blanks(skip_past(at, ')'));
    while (*at == '[' && at[1] != 'p') /* -n, -i and --secontext */
        at = skip_blanks(skip_past(at, ']'));

    line.name.start = at;
    if (skip_text(&at, "+++ ")) {
        line.kind = LINE_NOTICE;
        return line;
    }
    const bool resumed = skip_text(&at, "<... ");
    line.name = read_word(&at);
    if (is_name(line.name) && skip_text(&at, resumed ? " resumed>" : "("))
        line.kind = resumed ? LINE_RESUMED : LINE_CALL;
    return line;
}

/* The traced program may print "f(x)" too. A name that is not a known call counts only on a line
 * that nothing else would write. */
static bool is_from_strace(call_names *names, int32_t known, strace_line line)
{
    if (line.kind != LINE_CALL)
        return line.kind >= 0;
    const uint16_t slot = *slot_for(names, line.name);
    const char *at = line.name.start;
    return (slot && slot <= known) || line.pid || !isnan(line.time) || skip_text(&at, "syscall_");
}

ptrdiff_t split_strace(call_names *names, int32_t known, const char *text, size_t size,
                       const call_lines *out, size_t *fault)
{
    ptrdiff_t count = 0;
    int32_t number = 0;
    for (const char *at = text, *end; at < text + size; at = end + 1, number++) {
        end = memchr(at, '\n', (size_t)(text + size - at));
        strace_line line = parse_strace_line(at);
        if (!is_from_strace(names, known, line)) {
            /* Output with no line end of its own runs into strace's next line. */
            const char *inside = memmem(at, (size_t)(end - at), "[pid ", 5);
            if (!inside || (line = parse_strace_line(inside)).kind < 0 || !line.pid)
                continue;
        }
        *fault = (size_t)(line.name.start - text);
        const int32_t code = line.kind == LINE_NOTICE ? -1 : code_for(names, line.name);
        if (code == SPLIT_TOO_MANY_NAMES)
            return code;
        out->time[count] = line.time;
        out->pid[count] = line.pid;
        out->code[count] = code;
        out->line[count] = number;
        out->offset[count] = (int32_t)*fault;
        out->kind[count++] = (uint8_t)line.kind;
    }
    return count;
}
