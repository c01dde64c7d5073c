/* The vector kernel of recall. */
#pragma once
#include "lexicon.h"

/* Adds up `count` aligned rows of `width` into `sums`, and returns the largest sum. */
typedef int16_t sum_rows_function(const int16_t *const *rows, uint32_t count, uint32_t width,
                                  int16_t *sums);

sum_rows_function *anrad_sum_rows_for(int instructions);
