/* Which threads are watched, and the batch of calls that each gathers. */
#pragma once
#include "copies.h"
#include "records.h"

INLINE void begin(struct task_struct *task, struct probe_thread *thread, struct probe_globals *all,
                  uint32_t kind, uint32_t whose)
{
    thread->owes = kind;
    thread->doubts = (uint16_t)all->doubts;
    thread->serial = __sync_fetch_and_add(&all->serials, 1) + 1;
    announce(task, thread, whose, ROOM_FOR_CALLS);
}

INLINE struct probe_thread *watch(struct task_struct *task, struct probe_globals *all,
                                  uint32_t target)
{
    struct probe_thread *thread = task_storage(&threads, task, 0, STORAGE_CREATE);
    if (thread)
        thread->target = target;
    else
        __sync_fetch_and_add(&all->lost_calls, 1);
    return thread;
}

/* Every call on the host comes here, so one that is not watched reaches no helper. */
INLINE struct probe_thread *thread_of(struct task_struct *task)
{
    return task->bpf_storage ? task_storage(&threads, task, 0, 0) : 0;
}

/* Threads that were running already, or have moved into a cgroup, are found by their next call. */
INLINE struct probe_thread *select_thread(struct task_struct *task, struct probe_globals *all)
{
    const uint64_t id = task->cgroups->dfl_cgrp->kn->id;
    if (all->cgroup_hints[id % PROBE_CGROUP_HINTS]) {
        const struct probe_cgroup *cgroup = map_lookup(&cgroups, &id);
        if (cgroup && cgroup->target)
            return watch(task, all, cgroup->target);
    }
    const struct probe_thread *leader = task->pid != task->tgid ? thread_of(task->group_leader) : 0;
    return leader && !leader->dormant ? watch(task, all, leader->target) : 0;
}

INLINE struct probe_thread *watched_thread(struct task_struct *task, struct probe_globals *all,
                                           uint32_t whose)
{
    struct probe_thread *thread = thread_of(task);
    if (!thread && task->bpf_storage && has_hidden_storage(task)) {
        __sync_fetch_and_add(&all->lost_calls, 1);
        all->doubts++;
        return 0;
    }
    if ((!thread && !(thread = select_thread(task, all))) || thread->dormant)
        return 0;
    if (!thread->serial)
        begin(task, thread, all, PROBE_FOUND, whose);
    return thread;
}

/* A skipped number tells the agent to start the thread's window afresh. */
INLINE void mark_doubt(struct task_struct *task, struct probe_thread *thread,
                       struct probe_globals *all)
{
    if (thread->doubts != (uint16_t)all->doubts) {
        thread->doubts = (uint16_t)all->doubts;
        flush(task, thread, all, PROBE_CALLS, FOR_CALL);
        start_batch(thread, 1);
    }
}

INLINE void write_call(struct probe_thread *thread, uint32_t code)
{
    thread->calls[thread->count % PROBE_BATCH] = (uint16_t)code;
}

INLINE void count_call(struct task_struct *task, struct probe_thread *thread,
                       struct probe_globals *all, uint32_t whose)
{
    asm volatile("" ::: "memory");
    if (++thread->count >= PROBE_BATCH)
        flush(task, thread, all, PROBE_CALLS, whose);
    if (!all->active)
        all->active = 1;
}
