/* Gathers each watched thread's call numbers on the thread itself, and sends them in batches.
 *
 * Waking the agent costs ten times what the rest does, so it is woken only when the ring fills.
 * Otherwise it comes by itself, and runs `sweep` to copy the batches of threads that have blocked.
 * Calls are numbered, so that the agent can drop those it gets twice and notice those it lost. */
#include "cgroups.h"
#include "identity.h"

#define TS_COMPAT 0x2          /* arch/x86/include/asm/thread_info.h */
#define TIF_32BIT (1ul << 22) /* arch/arm64/include/asm/thread_info.h */

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "GPL";

INLINE void submit(void *record)
{
    const int is_filling = ring_query(&ring, RB_AVAIL_DATA) > PROBE_RING_BYTES / 8;
    ring_submit(record, is_filling ? RB_FORCE_WAKEUP : RB_NO_WAKEUP);
}

INLINE struct probe_header header(struct task_struct *task, const struct probe_thread *thread,
                                  uint32_t kind, uint64_t first, uint32_t count)
{
    const uint32_t uid = READ(READ(task->real_cred)->uid.val);
    return (struct probe_header){kind, count, uid, thread->serial, boot_nanoseconds(), first};
}

static __attribute__((noinline)) int announce(struct task_struct *task, struct probe_thread *thread,
                                              struct probe_globals *all)
{
    const uint32_t kind = thread->owes;
    if (!kind) /* a sweep has just sent it */
        return 1;
    struct probe_identity *record = ring_reserve(&ring, sizeof *record, 0);
    if (!record)
        return 0; /* still owed, and tried again before the thread's next calls */
    record->header = header(task, thread, kind, thread->first, 0);
    record->parent_thread = thread->parent_thread;
    record->target = thread->target;
    read_identity(record, task, all->pid_level);
    submit(record);
    thread->owes = 0;
    return 1;
}

INLINE struct probe_calls *copy_calls(struct task_struct *task, const struct probe_thread *thread,
                                      uint32_t kind, uint64_t first, uint32_t count)
{
    struct probe_calls *record = ring_reserve(&ring, sizeof *record, 0);
    if (record) {
        record->header = header(task, thread, kind, first, count);
        read_kernel(record->calls, sizeof record->calls, thread->calls);
    }
    return record;
}

INLINE void flush(struct task_struct *task, struct probe_thread *thread, struct probe_globals *all,
                  uint32_t kind)
{
    const uint32_t count = thread->count;
    const uint64_t end = thread->first + count;
    struct probe_calls *record = 0;
    if (!thread->owes || (kind != PROBE_EXIT && announce(task, thread, all)))
        record = copy_calls(task, thread, kind, thread->first, count);
    if (record) {
        submit(record);
    } else {
        const uint64_t sent = thread->swept > thread->first ? thread->swept : thread->first;
        __sync_fetch_and_add(&all->lost_calls, end > sent ? end - sent : 0);
        __sync_fetch_and_add(&all->lost_records, 1);
    }
    /* In this order, a sweep that reads `first`, `count` and `first` again cannot mix batches. */
    *(volatile uint32_t *)&thread->count = 0;
    __sync_lock_test_and_set(&thread->first, end);
}

INLINE void begin(struct task_struct *task, struct probe_thread *thread, struct probe_globals *all,
                  uint32_t kind)
{
    thread->owes = kind;
    thread->serial = __sync_fetch_and_add(&all->serials, 1) + 1;
    announce(task, thread, all);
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

/* Threads that were running already, or have moved into a cgroup, are found by their next call. */
INLINE struct probe_thread *select_thread(struct task_struct *task, struct probe_globals *all)
{
    if (all->has_cgroups) {
        const uint64_t id = current_cgroup_id();
        const struct probe_cgroup *cgroup = map_lookup(&cgroups, &id);
        if (cgroup && cgroup->target)
            return watch(task, all, cgroup->target);
    }
    if (all->has_pids && task->pid != task->tgid) {
        const struct probe_thread *leader = task_storage(&threads, task->group_leader, 0, 0);
        if (leader && !leader->dormant)
            return watch(task, all, leader->target);
    }
    return 0;
}

INLINE int is_compat_call(struct task_struct *task)
{
    struct thread_info___x86 *x86 = (void *)&task->thread_info;
    if (HAS_FIELD(x86->status))
        return x86->status & TS_COMPAT;
    return (task->thread_info.flags & TIF_32BIT) != 0;
}

SEC("tp_btf/sys_enter")
int on_call(uint64_t *arguments)
{
    struct task_struct *task = current_task();
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    struct probe_globals *all = get_globals();
    if (!all || (!thread && !(thread = select_thread(task, all))) || thread->dormant)
        return 0;
    if (!thread->serial)
        begin(task, thread, all, PROBE_FOUND);

    const uint32_t number = (uint32_t)arguments[1], count = thread->count;
    thread->calls[count % PROBE_BATCH] =
        (uint16_t)((number < PROBE_NUMBERS ? number : PROBE_NUMBERS - 1) |
                   (is_compat_call(task) ? PROBE_COMPAT : 0));
    asm volatile("" ::: "memory");
    thread->count = count + 1;
    if (count + 1 >= PROBE_BATCH)
        flush(task, thread, all, PROBE_CALLS);
    if (!all->active)
        all->active = 1;
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(uint64_t *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    const struct probe_thread *parent = task_storage(&threads, (void *)arguments[0], 0, 0);
    struct probe_globals *all = get_globals();
    struct probe_thread *thread;
    if (!parent || !all || !(thread = watch(child, all, parent->target)))
        return 0;
    thread->dormant = parent->dormant;
    thread->parent_thread = parent->serial;
    if (!thread->dormant)
        begin(child, thread, all, PROBE_FORK);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    struct probe_globals *all = get_globals();
    if (!thread || !all || !thread->target)
        return 0;
    if (thread->dormant) { /* the command: its exec is its first call, as strace has it */
        thread->calls[0] = (uint16_t)all->exec_number;
        thread->count = 1;
        thread->dormant = 0;
        begin(task, thread, all, PROBE_FOUND);
    } else if (thread->serial) {
        flush(task, thread, all, PROBE_CALLS);
        thread->owes = PROBE_EXEC;
        announce(task, thread, all);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    struct probe_globals *all = get_globals();
    if (thread && all && thread->serial) {
        flush(task, thread, all, PROBE_EXIT);
        thread->serial = 0;
    }
    return 0;
}

/* Runs in the agent, beside the threads that it reads, and so changes none of their batches. */
SEC("iter/task")
int sweep(struct bpf_iter__task *iteration)
{
    struct task_struct *task = iteration->task;
    struct probe_globals *all = get_globals();
    if (!all)
        return 0;
    if (!task) { /* after the last task */
        all->pid_level = current_task()->thread_pid->level;
        return 0;
    }
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    if (!thread || !thread->serial)
        return 0;
    const uint64_t first = *(volatile uint64_t *)&thread->first;
    const uint32_t count = *(volatile uint32_t *)&thread->count;
    if (!count || first + count == thread->swept)
        return 0;
    if (thread->owes && !announce(task, thread, all)) {
        all->active = 1;
        return 0;
    }
    struct probe_calls *record = copy_calls(task, thread, PROBE_CALLS, first, count);
    if (!record) {
        all->active = 1;
    } else if (*(volatile uint64_t *)&thread->first != first) {
        ring_discard(record, RB_NO_WAKEUP);
    } else {
        ring_submit(record, RB_NO_WAKEUP);
        thread->swept = first + count;
    }
    return 0;
}
