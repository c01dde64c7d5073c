/* Makes each operation of io_uring a call of the thread that runs it.
 *
 * Its arguments come from the submission entry, whose layout is fixed, and not from the request,
 * whose layout changes. An open waits for its completion, which has the file or the error. */
#pragma once
#include "effects.h"
#include "threads.h"

/* include/uapi/linux/io_uring.h */
#define SETUP_SQE128 (1u << 10)
#define SQE_FIXED_FILE 1
#define SQE_SKIP_SUCCESS 64

struct submission {
    uint8_t opcode, flags;
    uint16_t priority;
    int32_t descriptor;
    uint64_t second_address, address;
    uint32_t length, operation_flags;
    uint64_t user_data;
    uint32_t buffer, file_index;
};

struct {
    MAP_NUMBER(type, MAP_LRU_HASH);
    MAP_NUMBER(max_entries, 8192);
    MAP_TYPE(key, uint64_t);
    MAP_TYPE(value, struct submission);
} opens SEC(".maps");

/* Before Linux 6.0 the tracepoints have other arguments. */
INLINE int can_read_requests(void)
{
    return HAS_FIELD(((struct io_kiocb *)0)->cmd);
}

INLINE const struct probe_rule *rule_of_operation(const struct probe_globals *all, uint8_t opcode)
{
    return &all->rules[PROBE_URING + opcode];
}

/* The kernel has just moved its head past the entry. */
INLINE void read_submission(struct submission *entry, struct io_ring_ctx *uring)
{
    const uint32_t *indexes = READ(uring->sq_array);
    uint32_t index = (READ(uring->cached_sq_head) - 1) & (READ(uring->sq_entries) - 1);
    if (indexes)
        read_kernel(&index, sizeof index, indexes + index);
    const uint64_t size = READ(uring->flags) & SETUP_SQE128 ? 128 : 64;
    read_kernel(entry, sizeof *entry, (char *)READ(uring->sq_sqes) + index * size);
}

INLINE void take_operation(struct task_struct *task, struct probe_thread *thread,
                           struct probe_globals *all, const struct submission *entry,
                           struct call *call)
{
    const struct probe_rule *rule = rule_of_operation(all, entry->opcode);
    call->code = PROBE_URING + entry->opcode;
    call->arguments[0] = entry->flags & SQE_FIXED_FILE ? -1 : entry->descriptor;
    call->arguments[1] = entry->address;
    call->arguments[2] = entry->length;
    call->arguments[3] = entry->second_address;
    call->arguments[4] = entry->operation_flags;
    call->arguments[5] = entry->file_index;
    write_call(thread, call->code);
    if (!rule->how || !send_effect(task, thread, all, call, rule))
        count_call(task, thread, all, call->whose);
}

INLINE int on_submission(uint64_t *arguments)
{
    struct task_struct *task = current_task();
    struct probe_globals *all = get_globals();
    struct probe_thread *thread;
    if (!can_read_requests() || !all || !(thread = watched_thread(task, all, FOR_SUBMISSION)))
        return 0;
    if (!is_first_copy(&thread->submission_copies, all))
        return 0;
    struct io_kiocb *request = (void *)arguments[0];
    struct submission entry = {.opcode = request->opcode};
    const struct probe_rule *rule = rule_of_operation(all, entry.opcode);
    if (rule->how) {
        read_submission(&entry, READ(request->ctx));
        entry.opcode = request->opcode;
    }
    const int will_tell = !entry.file_index && !(entry.flags & SQE_SKIP_SUCCESS);
    if (is_open(rule)) {
        const uint64_t key = arguments[0];
        if (will_tell && !map_update(&opens, &key, &entry, 0))
            return 0;
        map_delete(&opens, &key);
    }
    take_operation(task, thread, all, &entry, &(struct call){.whose = FOR_SUBMISSION});
    return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_submit_req(uint64_t *arguments)
{
    return on_submission(arguments);
}

SEC("tp_btf/io_uring_submit_sqe") /* its name before Linux 6.4 */
int on_submit_sqe(uint64_t *arguments)
{
    return on_submission(arguments);
}

SEC("tp_btf/io_uring_complete")
int on_complete(uint64_t *arguments)
{
    struct task_struct *task = current_task();
    struct probe_globals *all = get_globals();
    const uint64_t key = arguments[1];
    const struct io_kiocb *request = (void *)key;
    if (!can_read_requests() || !all || !is_open(rule_of_operation(all, READ(request->opcode))))
        return 0;
    const struct submission *waiting = map_lookup(&opens, &key);
    if (!waiting)
        return 0;
    const struct submission entry = *waiting;
    map_delete(&opens, &key);
    struct probe_thread *thread = watched_thread(task, all, FOR_COMPLETION);
    if (!thread)
        return lose_effect(all);
    struct call call = {.result = READ(request->cqe.res), .has_returned = 1, .whose = FOR_COMPLETION};
    take_operation(task, thread, all, &entry, &call);
    return 0;
}
