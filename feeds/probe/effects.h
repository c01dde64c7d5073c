/* Sends what a call touched. The agent's rules say where each call has its objects. */
#pragma once
#include "addresses.h"
#include "records.h"
#include "repeats.h"

#define O_CHANGING 01103 /* O_WRONLY, O_RDWR, O_CREAT and O_TRUNC */
#define O_PATH 010000000
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define CLONE_NAMESPACES 0x7e020080
#define EFAULT 14
#define EBADF 9

INLINE void read_numbers(uint64_t numbers[3], const struct call *call, const struct probe_rule *rule)
{
    for (int i = 0; i < 3; i++)
        numbers[i] = (uint32_t)argument(call, rule->numbers[i]);
    if (rule->how == PROBE_OPEN_HOW || rule->how == PROBE_CLONE3) {
        const uint64_t structure = argument(call, rule->numbers[0]);
        read_user(numbers, rule->how == PROBE_OPEN_HOW ? 16 : 8, structure);
    }
    if (rule->how == PROBE_CLONE || rule->how == PROBE_CLONE3)
        numbers[0] &= CLONE_NAMESPACES;
}

INLINE int lose_effect(struct probe_globals *all)
{
    __sync_fetch_and_add(&all->lost_effects, 1);
    return 0;
}

INLINE int is_open(const struct probe_rule *rule)
{
    return rule->how == PROBE_OPEN || rule->how == PROBE_OPEN_HOW;
}

INLINE int has_opened(const struct call *call, const struct probe_rule *rule)
{
    return is_open(rule) && call->has_returned && call->result >= 0;
}

/* Gives the hash of an effect that is no repeat, with its draft filled in; or else 0. */
GLOBAL uint64_t draft_effect(const struct call *call, const struct probe_rule *rule, uint64_t hash)
{
    struct task_struct *task = current_task();
    struct probe_globals *all = get_globals();
    if (!call || !rule || !all)
        return 0;
    uint64_t numbers[3];
    read_numbers(numbers, call, rule);
    const int is_clone = rule->how == PROBE_CLONE || rule->how == PROBE_CLONE3;
    if ((is_open(rule) && numbers[0] & O_PATH) || (is_clone && !numbers[0]))
        return 0;
    struct file *opened = has_opened(call, rule) ? file_of(task, (uint32_t)call->result) : 0;
    struct draft *draft = new_draft(call->whose);
    if (!draft)
        return 0;
    draft->event.error = call->result < 0 && call->result != -EINPROGRESS ? -call->result : 0;
    if (rule->how >= PROBE_CONNECT) {
        if (!add_address(draft, call, rule))
            return 0;
    } else {
        __builtin_memcpy(draft->event.numbers, numbers, sizeof numbers);
        if (opened) {
            draft->event.is_folder = (READ(READ(opened->f_inode)->i_mode) & S_IFMT) == S_IFDIR;
            return add_path(draft, PROBE_FOLDER, &opened->f_path, task) ? hash : 0;
        }
        const int has_path = add_named(draft, PROBE_FOLDER, call, rule->folder, rule->path);
        add_named(draft, PROBE_SOURCE_FOLDER, call, rule->source_folder, rule->source_path);
        if (!has_path) /* which is no loss if the kernel could not find it either */
            return call->result == -EFAULT || call->result == -EBADF ? 0 : lose_effect(all);
    }
    hash = hash_of_draft(hash, draft);
    return is_repeat(hash, all) ? 0 : hash;
}

/* Says whether it has sent the thread's batch along. */
INLINE int send_effect(struct task_struct *task, struct probe_thread *thread,
                       struct probe_globals *all, const struct call *call,
                       const struct probe_rule *rule)
{
    uint64_t hash = mix(hash_of_actor(task, all), call->code);
    if (has_opened(call, rule)) { /* the common case, which must cost no walk and no helper */
        uint64_t numbers[3];
        read_numbers(numbers, call, rule);
        hash = hash_of_file(mix(hash, numbers[0]), task, (uint32_t)call->result, all);
        if (is_repeat(hash, all))
            return 0;
    }
    const int is_known = announce(task, thread, call->whose, ROOM_FOR_READS);
    hash = draft_effect(call, rule, hash);
    const uint32_t whose = call->whose;
    struct draft *draft = hash ? map_lookup(&drafts, &whose) : 0;
    if (!draft)
        return 0;
    const int is_read = rule->how == PROBE_OPEN && !(draft->event.numbers[0] & O_CHANGING);
    const uint32_t count = add_calls(draft, thread);
    if (!is_known || !has_room(is_read ? ROOM_FOR_READS : ROOM_FOR_CHANGES) ||
        !send_event(draft, task, thread, PROBE_EFFECT, count))
        return lose_effect(all);
    remember(hash, all);
    start_batch(thread, count);
    return 1;
}
