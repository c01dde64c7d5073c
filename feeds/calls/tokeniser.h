/* Splits text into system calls, each name numbered once. A Python loop over the calls costs
 * several times what scoring them does.
 * cffi reads this file, less its #include and #pragma lines. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define CALL_NAME_BYTES 48
#define CALL_NAME_LIMIT 8000
#define CALL_NAME_SLOTS 32768

/* All zeros is an empty table. */
typedef struct {
    int32_t count;
    char text[CALL_NAME_LIMIT][CALL_NAME_BYTES];
    uint16_t slots[CALL_NAME_SLOTS]; /* code + 1, by hash */
} call_names;

/* Each function returns how many records it wrote, or one of these with *fault set to the offset
 * of the trouble. The text must end in white space; outputs need room for every record. */
#define SPLIT_BAD_TEXT -1
#define SPLIT_TOO_MANY_NAMES -2

/* Calls between white space. */
ptrdiff_t split_words(call_names *names, const char *text, size_t size, int32_t *codes,
                      size_t *fault);

#define LINE_CALL 0
#define LINE_RESUMED 1 /* the end of a call that has been counted */
#define LINE_NOTICE 2  /* +++ exited ... +++ and the like */

typedef struct {
    double *time;    /* NaN without -ttt */
    int32_t *pid;    /* 0 if the line has none */
    int32_t *code;   /* -1 for a notice */
    int32_t *line;   /* from 0 */
    int32_t *offset; /* of the name, or of the notice */
    uint8_t *kind;
} call_lines;

/* "pid call" lines; only pid, code and line are written. The text must end in a line feed. */
ptrdiff_t split_pairs(call_names *names, const char *text, size_t size, const call_lines *out,
                      size_t *fault);

/* strace's lines, passing over all other text. `names` starts with the known calls, `known` of
 * them. The text must end in a line feed. */
ptrdiff_t split_strace(call_names *names, int32_t known, const char *text, size_t size,
                       const call_lines *out, size_t *fault);
