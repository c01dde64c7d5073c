/* What the step from a stream's last row says: whether rows are missing, and each counter's rate. */
#include <math.h>
#include <stdbool.h>

#include "anrad.h"

#define GAP_INTERVALS 4

void anrad_take_steps(const anrad_stepper *stepper, const anrad_frames *frames, uint8_t *flags,
                      double *values)
{
    for (size_t i = 0; i < frames->count; i++) {
        const anrad_series *series = &stepper->series[frames->context[i]];
        double *last_time = stepper->memories + (size_t)frames->stream[i] * stepper->width;
        const double time = frames->time[i], most = GAP_INTERVALS * series->interval;
        const bool is_clocked = series->interval > 0 && isfinite(time);
        const bool is_new = flags[i] & ANRAD_START || last_time[1] != frames->context[i];
        if (is_clocked && !is_new && fabs(time - *last_time) > most)
            flags[i] |= ANRAD_GAP;
        last_time[0] = time;
        last_time[1] = frames->context[i];
        /* For each counter: its last value, the time of that, and its last rate. */
        double *last = last_time + 2;
        for (uint32_t n = 0; n < series->count; n++, last += 3) {
            double *value = values + i * stepper->features + series->counters[n];
            if (is_new)
                last[0] = last[1] = last[2] = NAN;
            if (isnan(*value))
                continue;
            const double usual = series->interval > 0 ? series->interval : 1;
            const double seconds = is_clocked ? time - last[1] : usual;
            /* Over a restart, a gap or a clock that was set back, the last rate stands. */
            if (*value >= last[0] && seconds > 0 && !flags[i])
                last[2] = (*value - last[0]) / seconds;
            if (seconds != 0 || *value < last[0]) {
                last[0] = *value;
                last[1] = time;
            }
            *value = last[2];
        }
    }
}
