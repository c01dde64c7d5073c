/* Puts records into the ring.
 *
 * Waking the agent costs ten times what the rest does, so it is woken only when the ring fills.
 * Calls are numbered, so that the agent can drop those it gets twice and notice those it lost. */
#pragma once
#include "identity.h"

/* How many sixteenths of the ring each may fill, so that a flood cannot push out what matters more. */
enum room { ROOM_FOR_CALLS = 12, ROOM_FOR_READS = 14, ROOM_FOR_CHANGES = 15, ROOM_FOR_LAUNCHES = 16 };

INLINE int has_room(uint32_t room)
{
    return ring_query(&ring, RB_AVAIL_DATA) < PROBE_RING_BYTES / 16 * room;
}

INLINE uint64_t wakeup(void)
{
    return has_room(2) ? RB_NO_WAKEUP : RB_FORCE_WAKEUP;
}

INLINE struct probe_header header(struct task_struct *task, const struct probe_thread *thread,
                                  uint32_t kind, uint64_t first, uint32_t count, uint32_t bytes)
{
    const uint32_t uid = READ(READ(task->real_cred)->uid.val);
    return (struct probe_header){kind, count, bytes, uid, thread->serial, boot_nanoseconds(), first};
}

INLINE int send_event(struct draft *draft, struct task_struct *task,
                      const struct probe_thread *thread, uint32_t kind, uint32_t count)
{
    uint64_t bytes = (__builtin_offsetof(struct probe_event, text) + draft->used + 7) & ~7ul;
    OPAQUE(bytes);
    if (bytes > sizeof draft->event)
        return 0;
    draft->event.header = header(task, thread, kind, thread->first, count, bytes);
    /* A container is looked up at once, since its runtime forgets it when it ends. */
    const int is_container = kind == PROBE_EXEC && draft->identity.inner_tid == 1;
    return !ring_output(&ring, &draft->event, bytes, is_container ? RB_FORCE_WAKEUP : wakeup());
}

GLOBAL int send_identity(uint64_t task_address, struct probe_thread *thread, uint32_t whose)
{
    struct task_struct *task = (void *)task_address;
    const struct probe_globals *all = get_globals();
    struct draft *draft = new_draft(whose);
    if (!thread || !all || !draft)
        return 0;
    const uint32_t kind = thread->owes;
    if (!kind) /* a sweep has just sent it */
        return 1;
    add_identity(draft, task, thread, kind, all->pid_level);
    if (!send_event(draft, task, thread, kind, 0))
        return 0;
    thread->owes = 0;
    return 1;
}

/* Says who the thread is, if that is still owed. If it fails, it is tried again before more calls. */
INLINE int announce(struct task_struct *task, struct probe_thread *thread, uint32_t whose,
                    uint32_t room)
{
    if (!thread->owes)
        return 1;
    uint64_t address; /* a global function takes no typed pointer */
    read_kernel(&address, sizeof address, &task);
    return has_room(room) && send_identity(address, thread, whose);
}

INLINE struct probe_calls *copy_calls(struct task_struct *task, const struct probe_thread *thread,
                                      uint32_t kind, uint64_t first, uint32_t count)
{
    struct probe_calls *record = has_room(ROOM_FOR_CALLS) ? ring_reserve(&ring, sizeof *record, 0) : 0;
    if (record) {
        record->header = header(task, thread, kind, first, count, sizeof *record);
        read_kernel(record->calls, sizeof record->calls, thread->calls);
    }
    return record;
}

INLINE void start_batch(struct probe_thread *thread, uint32_t count)
{
    const uint64_t end = thread->first + count;
    /* In this order, a sweep that reads `first`, `count` and `first` again cannot mix batches. */
    *(volatile uint32_t *)&thread->count = 0;
    __sync_lock_test_and_set(&thread->first, end);
}

INLINE void flush(struct task_struct *task, struct probe_thread *thread, struct probe_globals *all,
                  uint32_t kind, uint32_t whose)
{
    const uint32_t count = thread->count;
    const uint64_t end = thread->first + count;
    struct probe_calls *record = 0;
    if (!thread->owes || (kind != PROBE_EXIT && announce(task, thread, whose, ROOM_FOR_CALLS)))
        record = copy_calls(task, thread, kind, thread->first, count);
    if (record) {
        ring_submit(record, wakeup());
    } else {
        const uint64_t sent = thread->swept > thread->first ? thread->swept : thread->first;
        __sync_fetch_and_add(&all->lost_calls, end > sent ? end - sent : 0);
        __sync_fetch_and_add(&all->lost_records, 1);
    }
    start_batch(thread, count);
}

/* Adds the thread's batch, with the call that it has written but not yet counted. So an effect
 * always arrives with its call. Gives their number. */
INLINE uint32_t add_calls(struct draft *draft, const struct probe_thread *thread)
{
    const uint32_t count = thread->count % PROBE_BATCH + 1;
    add_bytes(draft, PROBE_CALL_LIST, thread->calls, count * sizeof *thread->calls);
    return count;
}
