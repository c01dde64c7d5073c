/* Calls come in long runs of one stream. Finding a run's end first leaves the loops over it simple. */
#pragma once
#include "anrad.h"

#define RUN_STEP 16
#define RUN_LIMIT 1024 /* a caller that stops inside a run looks for its end again */

/* Gives the first index after `start` with another value, or `stop`. */
static inline size_t end_of_equal(const int32_t *values, size_t start, size_t stop)
{
    size_t end = start + 1;
    for (; end + RUN_STEP <= stop && values[end] == values[start]; end += RUN_STEP) {
        int32_t differs = 0;
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t n = 0; n < RUN_STEP; n++)
            differs |= values[end + n] ^ values[start];
        if (differs)
            break;
    }
    while (end < stop && values[end] == values[start])
        end++;
    return end;
}

/* A run is of one stream and one context, and only its first frame may have flags. */
static inline size_t end_of_run(const anrad_frames *frames, size_t start)
{
    size_t end = frames->count - start > RUN_LIMIT ? start + RUN_LIMIT : frames->count;
    end = end_of_equal(frames->context, start, end_of_equal(frames->stream, start, end));
    uint8_t flags = 0;
    for (size_t i = start + 1; i < end; i++)
        flags |= frames->flags[i];
    if (flags)
        for (end = start + 1; !frames->flags[end];)
            end++;
    return end;
}
