/* A lexicon as recall reads it: the model's tables and the indexes built over them. */
#pragma once
#include "confabulation.h"

#define LANES 32                           /* int16s in the widest vector */
#define NARROW 256                         /* too few symbols to be worth a search or a cache */
#define GROUP 512                          /* frames that each step of recall runs over */
#define DIGITS 32                          /* a part with fewer symbols has them tabulated */
#define DIGIT_UNSEEN (1ull << 48)          /* a sum of digits keeps these apart from its key */
#define DIGIT_ABSENT (1ull << 56)
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ull /* Knuth's multiplicative hash */
#define UNSEEN (-1)                        /* in place of a symbol */
#define UNTESTED (-2)

#ifdef __CUDACC__
#define SHARED static __device__ __forceinline__
#else
#define SHARED static inline
#endif

typedef struct {
    anrad_tables tables;
    uint32_t width;  /* symbol_count, rounded up to whole tiles of LANES */
    uint32_t stride; /* of a dense row: `width` weights, then each tile's largest if it is wide */
    uint32_t first_row[ANRAD_MAX_SUPPORTS];
    int16_t *dense;      /* the priors, then the links' fuller rows */
    uint32_t *dense_row; /* for each row, its place in `dense`; 0 if it is sparse, or empty */
    uint32_t *offsets;   /* of a narrow lexicon's rows in `dense`; an empty one's is of zeros */
    uint64_t *digits;    /* for each part, each symbol's share of the key; NULL if too many */
    uint16_t *slots;     /* symbol + 1, by key or by the key's hash; 0 if free */
    uint32_t row_count;
    uint32_t dense_count;
    uint32_t slot_count;
    uint32_t hash_bits;  /* 0 if the slots go by key */
    int has_prior;       /* some symbol is excited whatever the supports are */
} lexicon;

struct anrad_network {
    uint32_t count;
    lexicon lexicons[];
};

SHARED uint64_t key_of(const anrad_cell *parts, uint32_t count, const uint16_t *row)
{
    uint64_t key = 0;
    int absent = 0, unseen = 0;
    for (uint32_t p = 0; p < count; p++) {
        uint32_t digit = row[parts[p].offset];
        absent |= digit == ANRAD_ABSENT;
        unseen |= digit >= parts[p].known;
        if (digit >= ANRAD_FIRST_VALUE)
            digit = ANRAD_FIRST_VALUE + ((digit - ANRAD_FIRST_VALUE) >> parts[p].coarseness);
        key = key * parts[p].radix + digit;
    }
    return absent ? ANRAD_KEY_ABSENT : unseen ? ANRAD_KEY_UNSEEN : key;
}

/* The slot that holds a key, or the free one where it would go. */
SHARED uint16_t *slot_of(const lexicon *lex, uint64_t key)
{
    if (!lex->hash_bits)
        return &lex->slots[key];
    const uint64_t mask = (1ull << lex->hash_bits) - 1;
    uint64_t at = key * GOLDEN_RATIO >> (64 - lex->hash_bits);
    while (lex->slots[at] && lex->tables.keys[lex->slots[at] - 1] != key)
        at = (at + 1) & mask;
    return &lex->slots[at];
}
