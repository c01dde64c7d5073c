/* Each column's control charts, and the bucket that they fill. */
#pragma once
#include "row.h"

#define HOUR_RATE 0.2f
#define STEP_RATE 0.02f
#define STEP_DRIFT 0.2f /* of the rate at which a level may drift */
#define LEAST_STEP 0.01f /* of the usual one */
#define LEAK (1 / 3.0f)
#define USUAL_SPREADS 2.0f /* from its centre, within which a value says nothing by itself */
#define REPORTED_REACH 4   /* times as far, that a baseline follows once a shift has been told */
#define HYSTERESIS 1.5f    /* so that a column at its limit is one incident */

/* One wild cell cannot lift a running mean past half its limit. */
INLINE float cap_in_limits(float rate)
{
    return higher(4, 0.5f / rate);
}

/* Takes a running mean of `values`, and gives how far it lies outside the span from 0 to a baseline
 * that trails it. So slow drift is followed, and a return to the trained level is no news. */
INLINE void follow_drift(const gauged_row *row, int chart, float rate, const float *values)
{
    const anrad_charts *charts = &row->gauges->charts;
    const float *limits = charts->limits + (size_t)chart * row->lanes;
    const float *reaches = chart == ANRAD_SHIFT ? charts->reaches : limits;
    const float *was_reported = memory(row, ANRAD_WAS_REPORTED);
    const float drift_rate = charts->drift_rate, caps = cap_in_limits(rate);
    float *means = memory(row, ANRAD_SHIFT_MEAN + chart), *out = reading(row, chart);
    float *baselines = memory(row, ANRAD_SHIFT_BASELINE + chart);
    EACH_GAUGE(j, row) {
        const float reach = reaches[j] * (1 + (REPORTED_REACH - 1) * was_reported[j]);
        const float baseline = baselines[j], noise = noise_factor(row, j);
        const float value = baseline + clamped(values[j] - baseline, caps * noise * limits[j]);
        const float mean = means[j] + rate * (value - means[j]);
        const float beyond = mean - higher(lower(mean, higher(baseline, 0)), lower(baseline, 0));
        out[j] = beyond / noise;
        means[j] = mean + TINY;
        baselines[j] = clamped(baseline + drift_rate * (mean - baseline), reach);
    }
}

INLINE void chart_levels(const gauged_row *row, float *scratch)
{
    const float *standard = row->standard, *residuals = row->residuals;
    const float *means = memory(row, ANRAD_SHIFT_MEAN), *empties = row->gauges->empties;
    EACH_GAUGE(j, row) {
        const float held = means[j], empty = empties[j] ? FARTHEST : held;
        const float residual = residuals[j] != residuals[j] ? held : residuals[j];
        scratch[j] = standard[j] != standard[j] ? empty : residual;
    }
    follow_drift(row, ANRAD_SHIFT, row->gauges->charts.shift_rate, scratch);
    if (!row->lows) {
        memset(reading(row, ANRAD_HOUR), 0, row->lanes * sizeof(float));
        return;
    }
    const float *lows = row->lows, *highs = lows + row->lanes;
    EACH_GAUGE(j, row) /* an empty cell compares as false */
        scratch[j] = higher(standard[j] - highs[j], 0) + lower(standard[j] - lows[j], 0);
    follow_drift(row, ANRAD_HOUR, HOUR_RATE, scratch);
}

INLINE void chart_steps(const gauged_row *row)
{
    const float *standard = row->standard, *usual = row->gauges->charts.usual_steps;
    const float *caps = row->gauges->charts.step_caps;
    float *last = memory(row, ANRAD_LAST), *runs = memory(row, ANRAD_RUN);
    float *means = memory(row, ANRAD_STEP_MEAN); /* less 1, so that they start as usual */
    float *noisy = reading(row, ANRAD_NOISY), *quiet = reading(row, ANRAD_QUIET);
    float *stuck = reading(row, ANRAD_STUCK), *steps = reading(row, ANRAD_STEP);
    float *baselines = memory(row, ANRAD_STEP_BASELINE);
    const float rate = row->stream->run ? STEP_RATE : 0;
    const float drift_rate = STEP_DRIFT * row->gauges->charts.drift_rate;
    EACH_GAUGE(j, row) {
        const float now = standard[j], before = last[j], step = fabsf(now - before);
        const float change = lower(step, caps[j]) / usual[j] - 1 - means[j];
        /* Only moves count, or a column of coarse steps would be quiet whenever it rests. */
        const float mean = means[j] + rate * (step > 0 ? change : 0);
        const float run = runs[j] + 1;
        const bool is_same = (step == 0) | ((now != now) & (before != before));
        stuck[j] = runs[j] = is_same ? run : 1;
        const float baseline = baselines[j] + drift_rate * (mean - baselines[j]);
        noisy[j] = (1 + mean) / (1 + higher(baseline, 0));
        quiet[j] = (1 + lower(baseline, 0)) / higher(1 + mean, LEAST_STEP);
        baselines[j] = baseline;
        means[j] = mean;
        steps[j] = rate ? step : 0;
        last[j] = now;
    }
}

INLINE bool is_any_out_of_control(const gauged_row *row)
{
    const float *limits = row->gauges->charts.limits, *readings = row->readings;
    int32_t outside = 0;
    for (size_t n = 0; n < ANRAD_CHARTS * row->lanes; n++)
        outside |= fabsf(readings[n]) > limits[n];
    return outside;
}

/* Gives how many times its limit the column's worst chart is. */
static inline float excess_of(const gauged_row *row, size_t j)
{
    const float *is_reported = memory(row, ANRAD_IS_REPORTED);
    /* A parent's fault breaks its children's relations too, and is no news of them. */
    const bool is_dragged = is_reported[row->gauges->parents[j]] && row->gauges->slopes[j];
    const float gain = is_reported[j] ? HYSTERESIS : 1, *limits = row->gauges->charts.limits;
    float excess = 0;
    for (size_t n = is_dragged ? j + row->lanes : j; n < ANRAD_CHARTS * row->lanes; n += row->lanes)
        if (gain * fabsf(row->readings[n]) > limits[n])
            excess = higher(excess, gain * fabsf(row->readings[n]) / limits[n]);
    return excess;
}

/* A row fills a column's bucket by the number of times that it doubles a limit. */
INLINE bool fill_buckets(const gauged_row *row, channel on, float *is_out)
{
    memset(is_out, 0, row->lanes * sizeof(float));
    for (int chart = 0; chart < ANRAD_CHARTS; chart++) {
        const float *limits = row->gauges->charts.limits + (size_t)chart * row->lanes;
        const float *readings = reading(row, chart);
        EACH_GAUGE(j, row)
            is_out[j] = fabsf(readings[j]) > limits[j] ? 1 : is_out[j];
    }
    float *is_reported = memory(row, ANRAD_IS_REPORTED);
    bool is_filling = false;
    for (size_t j = 0; j < row->count; j++, on.bucket++) {
        if (!is_out[j] && !on.bucket->level)
            continue;
        const float excess = excess_of(row, j), value = row->standard[j];
        if (!excess && !on.bucket->level)
            continue;
        on.index = on.cause = (int32_t)j;
        /* A parent's fault holds a residual high, so the value itself is watched as well. */
        const float strengths[2] = {higher(fabsf(row->residuals[j]), USUAL_SPREADS),
                                    isnan(value) ? FARTHEST : higher(fabsf(value), USUAL_SPREADS)};
        const float doublings = excess ? log2f(lower(excess, 4)) : 0;
        pour(&on, (doublings - LEAK) / (1 - LEAK), 1, strengths);
        const float full = (float)threshold_of(&on) * JUST_UNDER;
        if (on.bucket->level >= full) {
            on.bucket->level = full; /* in a survey too */
            is_reported[j] = 1;
            memory(row, ANRAD_WAS_REPORTED)[j] = 1;
        }
        is_reported[j] *= on.bucket->level > 0;
        is_filling |= on.bucket->level > 0;
    }
    return is_filling;
}
