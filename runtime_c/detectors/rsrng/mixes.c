/* Running counts of each process's calls, given out as mixes to be judged. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "../../runs.h"
#include "rsrng.h"

#define WIDTH ANRAD_MIX_WIDTH
#define STEP ANRAD_MIX_STEP
#define SLOW_SECONDS 60 /* a step of a slow process ends early, so that verdicts stay timely */
#define SETTLING_CALLS 2000
#define MOST_MIXES_A_FRAME 6 /* two each: a process ends, a step begins, a call is counted */

static bool is_full(const anrad_counter *counter)
{
    return counter->mix_count + MOST_MIXES_A_FRAME > counter->mix_room;
}

static void give_mix(anrad_counter *counter, const anrad_process *process, int32_t stream,
                     int32_t flags)
{
    const anrad_thread *thread = &counter->threads[stream];
    const bool is_whole = flags & ANRAD_MIX_WHOLE;
    const bool is_settled = process->calls > SETTLING_CALLS && !(flags & ANRAD_MIX_LAST);
    uint16_t *restrict counts = counter->counts + (size_t)counter->mix_count * WIDTH;
    for (int column = 0; column < WIDTH; column++)
        counts[column] = (uint16_t)(process->newer[column] + process->older[column] +
                                    (is_whole ? process->earlier[column] : 0));
    counter->mixes[counter->mix_count++] = (anrad_mix){
        .process = process->serial,
        .position = process->calls,
        .frame = thread->frame,
        .first_row = process->older_start.row,
        .last_row = thread->latest.row,
        .first_time = process->older_start.time,
        .last_time = thread->latest.time,
        .calls = process->newer_calls + process->older_calls + is_whole * process->earlier_calls,
        .stream = stream,
        .context = process->context,
        .flags = flags | (is_settled ? ANRAD_MIX_SETTLED : 0),
    };
}

static void give_recent(anrad_counter *counter, anrad_process *process, int32_t stream,
                        int32_t flags)
{
    if (process->judged_at < process->calls)
        give_mix(counter, process, stream, flags);
    process->judged_at = process->calls;
}

static int32_t *chain_of(anrad_counter *counter, int32_t owner)
{
    return &counter->chains[(uint32_t)owner % ANRAD_MIX_CHAINS];
}

static void leave(anrad_counter *counter, int32_t stream)
{
    const int32_t index = counter->threads[stream].process;
    anrad_process *process = &counter->processes[index];
    counter->threads[stream].process = 0;
    if (--process->threads) {
        give_mix(counter, process, stream, ANRAD_MIX_WHOLE | ANRAD_MIX_GLANCE);
        return;
    }
    give_recent(counter, process, stream, ANRAD_MIX_LAST);
    give_mix(counter, process, stream, ANRAD_MIX_WHOLE | ANRAD_MIX_LAST);
    if (process->owner) {
        int32_t *link = chain_of(counter, process->owner);
        while (*link != index)
            link = &counter->processes[*link].next;
        *link = process->next;
    }
    process->next = counter->first_free;
    counter->first_free = index;
}

static void join(anrad_counter *counter, int32_t stream, int32_t owner, int32_t context,
                 anrad_moment now)
{
    anrad_process *processes = counter->processes;
    int32_t index = owner ? *chain_of(counter, owner) : 0;
    while (index && (processes[index].owner != owner || processes[index].context != context))
        index = processes[index].next;
    if (!index) {
        index = counter->first_free ? counter->first_free : ++counter->processes_used;
        counter->first_free = counter->first_free ? processes[index].next : 0;
        processes[index] = (anrad_process){
            .serial = ++counter->serial,
            .owner = owner,
            .context = context,
            .newer_start = now,
            .older_start = now,
        };
        if (owner) {
            processes[index].next = *chain_of(counter, owner);
            *chain_of(counter, owner) = index;
        }
    }
    processes[index].threads++;
    counter->threads[stream].process = index;
}

static void begin_step(anrad_counter *counter, anrad_process *process, int32_t stream,
                       anrad_moment now)
{
    give_recent(counter, process, stream, 0);
    const int32_t calls = process->earlier_calls + process->older_calls + process->newer_calls;
    const bool goes_on = calls + STEP <= ANRAD_MIX_MOST_CALLS;
    if (!goes_on)
        give_mix(counter, process, stream, ANRAD_MIX_WHOLE);
    for (int column = 0; column < WIDTH; column++)
        process->earlier[column] =
            (uint16_t)(goes_on ? process->earlier[column] + process->older[column] : 0);
    memcpy(process->older, process->newer, sizeof process->older);
    memset(process->newer, 0, sizeof process->newer);
    process->earlier_calls = goes_on ? calls - process->newer_calls : 0;
    process->older_calls = process->newer_calls;
    process->newer_calls = 0;
    process->older_start = process->newer_start;
    process->newer_start = now;
}

/* A young process is judged each time that its calls double, and then after each step. */
static int32_t calls_at_next_verdict(const anrad_process *process)
{
    int32_t calls = process->older_calls ? STEP : ANRAD_MIX_FEWEST_CALLS;
    while (calls <= process->newer_calls)
        calls *= 2;
    return calls < STEP ? calls : STEP;
}

static double step_deadline(const anrad_process *process)
{
    const bool has_enough = process->newer_calls >= ANRAD_MIX_FEWEST_CALLS;
    return has_enough ? process->newer_start.time + SLOW_SECONDS : INFINITY;
}

/* Counts a thread's next calls, up to the first that needs a closer look. */
static size_t count_run(anrad_process *process, const anrad_frames *frames, const int32_t *owner,
                        size_t i, size_t stop)
{
    stop = end_of_equal(frames->stream, i, stop);
    stop = end_of_equal(owner, i, end_of_equal(frames->context, i, stop));
    const double *symbols = frames->values, *times = frames->time;
    const double deadline = process->newer_start.time + SLOW_SECONDS;
    do {
        const int64_t symbol = (int64_t)symbols[i];
        process->newer[symbol < WIDTH ? symbol : WIDTH - 1]++;
    } while (++i < stop && !(times[i] > deadline));
    return i;
}

size_t anrad_count(anrad_counter *counter, const anrad_frames *frames, const int32_t *owner,
                   size_t i, size_t stop)
{
    while (i < stop && !is_full(counter) && counter->processes_used + 1 < counter->process_room) {
        const int32_t stream = frames->stream[i], context = frames->context[i];
        const anrad_moment now = {frames->row[i], frames->time[i]};
        anrad_thread *thread = &counter->threads[stream];
        anrad_process *process = &counter->processes[thread->process];
        if (thread->process && (process->owner != owner[i] || process->context != context))
            leave(counter, stream);
        if (!thread->process) {
            join(counter, stream, owner[i], context, now);
            *thread = (anrad_thread){thread->process, counter->frames, now};
            process = &counter->processes[thread->process];
        }
        if (process->newer_calls == STEP || now.time > step_deadline(process))
            begin_step(counter, process, stream, now);

        const int32_t due = calls_at_next_verdict(process);
        const size_t most = counter->glances ? 1 : (size_t)(due - process->newer_calls);
        const size_t end = count_run(process, frames, owner, i, i + most < stop ? i + most : stop);
        process->newer_calls += (int32_t)(end - i);
        process->calls += (int64_t)(end - i);
        counter->frames += (int64_t)(end - i);
        thread->frame = counter->frames - 1;
        thread->latest = (anrad_moment){frames->row[end - 1], frames->time[end - 1]};
        if (counter->glances)
            give_mix(counter, process, stream, ANRAD_MIX_GLANCE);
        if (process->newer_calls == due)
            give_recent(counter, process, stream, 0);
        i = end;
    }
    return i;
}

size_t anrad_end_threads(anrad_counter *counter, const int32_t *streams, size_t i, size_t stop)
{
    for (; i < stop && !is_full(counter); i++)
        if (counter->threads[streams[i]].process)
            leave(counter, streams[i]);
    return i;
}
