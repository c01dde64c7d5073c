/* Gathers each watched thread's call numbers on the thread itself, and sends them in batches or
 * with an effect. The agent runs `sweep` to copy the batches of threads that have blocked.
 *
 * One program sees each call as it returns, when its result is known. A second one, at the entry,
 * would add half as much again to every call on the host. */
#include "cgroups.h"
#include "io_uring.h"
#include "registers.h"

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "GPL";

INLINE const struct probe_rule *rule_of(const struct probe_globals *all, uint64_t code)
{
    OPAQUE(code);
    return &all->rules[code % PROBE_URING];
}

SEC("tp_btf/sys_exit")
int on_call(uint64_t *arguments)
{
    struct task_struct *task = current_task();
    struct probe_globals *all = get_globals();
    struct probe_thread *thread;
    if (!all || !(thread = watched_thread(task, all, FOR_CALL)))
        return 0;
    if (!is_first_copy(&thread->call_copies, all))
        return 0;
    if (thread->has_executed) {
        thread->has_executed = 0;
        return 0;
    }
    mark_doubt(task, thread, all);
    struct pt_regs *registers = (void *)arguments[0];
    const int64_t result = (int64_t)arguments[1];
    const uint32_t code = code_of(task, registers, result, all);
    const struct probe_rule *rule = rule_of(all, code);
    write_call(thread, code);
    if (rule->how > PROBE_ENDS) {
        if (!result && (rule->how == PROBE_CLONE || rule->how == PROBE_CLONE3))
            return 0; /* the child's return from its parent's call */
        struct call call = {{0}, result, code, 1, code >= PROBE_COMPAT, FOR_CALL};
        read_arguments(&call, registers);
        const int is_connected_send = rule->how == PROBE_SEND && !argument(&call, rule->path);
        if (!is_connected_send && send_effect(task, thread, all, &call, rule))
            return 0;
    }
    count_call(task, thread, all, FOR_CALL);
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
    if (thread->serial) /* another copy has been here */
        return 0;
    thread->dormant = parent->dormant;
    thread->parent_thread = parent->serial;
    if (!thread->dormant)
        begin(child, thread, all, PROBE_FORK, FOR_FORK);
    return 0;
}

/* One record has the old program's last calls, the path that it ran, and the new identity. */
INLINE int send_exec(struct task_struct *task, struct probe_thread *thread,
                     struct probe_globals *all, const struct linux_binprm *binary)
{
    if (!announce(task, thread, FOR_EXEC, ROOM_FOR_LAUNCHES))
        return 0;
    struct draft *draft = new_draft(FOR_EXEC);
    if (!draft)
        return 0;
    add_place(draft, PROBE_FOLDER, AT_FDCWD, 0);
    add_text(draft, PROBE_PATH, KERNEL_STRING, (uint64_t)READ(binary->filename), PATH_BYTES);
    const uint32_t count = add_calls(draft, thread);
    add_identity(draft, task, thread, PROBE_EXEC, all->pid_level);
    if (!send_event(draft, task, thread, PROBE_EXEC, count))
        return 0;
    start_batch(thread, count);
    return 1;
}

SEC("tp_btf/sched_process_exec")
int on_exec(uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    struct probe_globals *all = get_globals();
    if (!thread || !all || !thread->target || !(thread->dormant || thread->serial) ||
        thread->has_executed)
        return 0;
    thread->has_executed = 1;
    write_call(thread, all->exec_number);
    if (thread->dormant) { /* the command: its exec is its first call, as strace has it */
        thread->dormant = 0;
        begin(task, thread, all, PROBE_FOUND, FOR_EXEC);
        count_call(task, thread, all, FOR_EXEC);
    } else if (!send_exec(task, thread, all, (void *)arguments[2])) {
        thread->count++;
        flush(task, thread, all, PROBE_CALLS, FOR_EXEC);
        thread->owes = PROBE_EXEC;
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    struct probe_globals *all = get_globals();
    if (!thread || !all || !thread->serial)
        return 0;
    const uint32_t code = code_of(task, task_registers(current_task()), 0, all);
    if (rule_of(all, code)->how == PROBE_ENDS) {
        write_call(thread, code);
        thread->count++;
    }
    flush(task, thread, all, PROBE_EXIT, DRAFTS);
    thread->serial = 0;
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
        all->sees_io_uring &= can_read_requests();
        return 0;
    }
    struct probe_thread *thread = task_storage(&threads, task, 0, 0);
    if (!thread || !thread->serial)
        return 0;
    const uint64_t first = *(volatile uint64_t *)&thread->first;
    const uint32_t count = *(volatile uint32_t *)&thread->count;
    if (!count || first + count == thread->swept)
        return 0;
    if (!announce(task, thread, FOR_SWEEP, ROOM_FOR_CALLS)) {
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
