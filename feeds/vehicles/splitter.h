/* Finds the wanted fields of each record in XML, JSON lines or protobuf. Their libraries make a
 * Python object for each record or parse all the rest too, which costs more than judging it.
 * cffi reads this file, less its #include and #pragma lines. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define SPLIT_FIELDS 20
#define SPLIT_DEEPEST 64
#define PROTOBUF_NUMBERS 16
/* The low three bits are the wire type. */
#define PROTOBUF_VARINT 0
#define PROTOBUF_BYTES 2
#define PROTOBUF_FLOAT 5
#define PROTOBUF_MESSAGE 10

/* All ones, which is NaN and a size of -1, where a record lacks the field. */
typedef union {
    struct {
        int32_t start;
        int32_t size;
    } span;
    double number; /* only from protobuf */
} field_cell;

/* Each function goes on from `at` until `room` is full, the text ends or it is broken. It leaves
 * `at` behind the last whole piece. A text is shorter than 2 GiB. */
typedef struct {
    size_t at;
    int32_t is_broken;
    size_t count;
    size_t room;
    field_cell *cells; /* fields x room */
    uint32_t fields;

    /* XML and JSON: each field's name of up to 7 bytes, as a big-endian number. Field 0 is the
     * whole record, and the name of field 1 is not used either. */
    uint64_t names[SPLIT_FIELDS];

    /* XML: the open elements, which last from one text to the next. */
    uint32_t depth;
    int32_t has_root;
    uint64_t open[SPLIT_DEEPEST];

    /* Protobuf: field 0 is the record. A message's children by their numbers are later fields. */
    uint8_t kinds[SPLIT_FIELDS];
    uint8_t children[SPLIT_FIELDS][PROTOBUF_NUMBERS];
} field_splitter;

/* A record is a start tag, with its name in field 1, or text between tags. */
void split_xml(field_splitter *splitter, const uint8_t *text, size_t size);
/* A record is a line. If it holds one object, that is field 1. A clock may stand in front. */
void split_json(field_splitter *splitter, const uint8_t *text, size_t size);
/* A record is each message with this number in the outermost one. */
void split_protobuf(field_splitter *splitter, const uint8_t *text, size_t size, uint32_t number);

/* Lays spans end to end, as Arrow has strings. There is one more offset than spans. */
void join_spans(const uint8_t *text, const field_cell *cells, size_t count, int32_t *offsets,
                uint8_t *joined);
