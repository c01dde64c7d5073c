/* Values to symbols, and each frame's history laid out before it. */
#include <math.h>
#include <string.h>

#include "../../runs.h"
#include "confabulation.h"

#define USUAL_EDGES 17

static inline uint16_t name_of(double value, uint16_t empty)
{
    return (uint16_t)value == ANRAD_EMPTY ? empty : (uint16_t)value;
}

/* The two symbols past the last bin stand for "above" and "below" the training range. */
static inline uint16_t symbol_of(const anrad_bins *bins, double value)
{
    /* The search below, unrolled for what is usual. */
    if (bins->edge_count == USUAL_EDGES && value >= bins->edges[0] &&
        value < bins->edges[USUAL_EDGES - 1]) {
        size_t bin = 0;
        for (size_t step = USUAL_EDGES / 2; step; step /= 2)
            bin += (size_t)(bins->edges[bin + step] <= value) * step;
        return (uint16_t)(ANRAD_FIRST_VALUE + bin);
    }
    if (!bins->edges)
        return name_of(value, bins->empty);
    if (isnan(value))
        return bins->empty;
    if (!bins->edge_count)
        return ANRAD_FIRST_VALUE;
    if (value < bins->edges[0])
        return (uint16_t)(ANRAD_FIRST_VALUE + bins->edge_count);
    uint32_t bin = 0;
    for (uint32_t span = bins->edge_count; span > 1; span -= span / 2)
        bin += bins->edges[bin + span / 2] <= value ? span / 2 : 0;
    return (uint16_t)(ANRAD_FIRST_VALUE + bin);
}

static inline void lay_rows(const anrad_bins *bins, size_t features, const double *values,
                            size_t rows, uint16_t *restrict tape)
{
    if (features == 1 && !bins->edges) { /* calls; this loop is vectorised */
        const uint16_t empty = bins->empty;
        for (size_t i = 0; i < rows; i++)
            tape[i] = name_of(values[i], empty);
        return;
    }
    for (size_t i = 0; i < rows; i++)
        for (size_t f = 0; f < features; f++)
            *tape++ = symbol_of(&bins[f], *values++);
}

void anrad_lay_windows(const anrad_windower *windower, const anrad_frames *frames, uint16_t *tape,
                       uint32_t *positions)
{
    const size_t features = windower->features;
    const size_t remembered = (windower->window - 1) * features;
    size_t end = ANRAD_TAPE_MARGIN;
    memset(tape, 0, end * sizeof *tape);

    for (size_t i = 0; i < frames->count;) {
        const int32_t stream = frames->stream[i], context = frames->context[i];
        const anrad_bins *bins = windower->bins + (size_t)context * features;
        uint16_t *history = windower->history + (size_t)stream * remembered;

        if (frames->flags[i] || windower->last_context[stream] != context)
            memset(tape + end, ANRAD_ABSENT, remembered * sizeof *tape);
        else
            memcpy(tape + end, history, remembered * sizeof *tape);
        end += remembered;
        const size_t rows = end_of_run(frames, i) - i;
        lay_rows(bins, features, frames->values + i * features, rows, tape + end);
        for (size_t n = 0; n < rows; n++)
            positions[i + n] = (uint32_t)end + (uint32_t)n * (uint32_t)features;
        end += rows * features;
        i += rows;
        memcpy(history, tape + end - remembered, remembered * sizeof *tape);
        windower->last_context[stream] = context;
    }
}
