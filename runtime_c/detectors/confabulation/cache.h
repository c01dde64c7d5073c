/* A fixed-size, direct-mapped cache. It compares whole keys, so it never changes a result. */
#pragma once
#include <stdbool.h>

#include "lexicon.h"

#define CACHE_KEY_SYMBOLS 8

typedef union {
    uint16_t symbols[CACHE_KEY_SYMBOLS];
    uint64_t words[2];
} cache_key;

typedef struct {
    cache_key key;
    uint32_t owner; /* whose key it is; 0 if the entry is free */
    uint32_t value;
} cache_entry;

typedef struct {
    cache_entry *entries;
    uint32_t bits;
} cache;

static inline cache_entry *cache_entry_for(cache table, cache_key key, uint32_t owner)
{
    uint64_t hash = (key.words[0] + owner) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ key.words[1]) * GOLDEN_RATIO;
    return &table.entries[hash >> (64 - table.bits)];
}

static inline bool cache_holds(const cache_entry *entry, cache_key key, uint32_t owner)
{
    return !((entry->key.words[0] ^ key.words[0]) | (entry->key.words[1] ^ key.words[1]) |
             (entry->owner ^ owner));
}
