/* A call's number and arguments, which the registers still hold when it returns. */
#pragma once
#include "objects.h"

#define TS_COMPAT 0x2         /* arch/x86/include/asm/thread_info.h */
#define TIF_32BIT (1ul << 22) /* arch/arm64/include/asm/thread_info.h */
#define ENOSYS 38

INLINE int is_compat_call(struct task_struct *task)
{
    struct thread_info___x86 *x86 = (void *)&task->thread_info;
    if (HAS_FIELD(x86->status))
        return x86->status & TS_COMPAT;
    return (task->thread_info.flags & TIF_32BIT) != 0;
}

INLINE uint32_t code_of(struct task_struct *task, struct pt_regs *registers, int64_t result,
                        const struct probe_globals *all)
{
    const struct pt_regs___x86 *x86 = (void *)registers;
    const struct pt_regs___arm64 *arm = (void *)registers;
    uint32_t number = HAS_FIELD(x86->orig_ax) ? (uint32_t)x86->orig_ax : (uint32_t)arm->syscallno;
    if (number >= PROBE_NUMBERS) {
        if (number == ~0u && result != -ENOSYS) /* it puts back registers that were in no call */
            return all->sigreturn_number % PROBE_NUMBERS;
        number = PROBE_NUMBERS - 1;
    }
    return number | (is_compat_call(task) ? PROBE_COMPAT : 0);
}

/* Each by itself, since the verifier allows no sum that picks one register or another. */
#define TAKE(place, value)                       \
    do {                                         \
        uint64_t taken_ = (value);               \
        OPAQUE(taken_);                          \
        call->arguments[place] = taken_ & width; \
    } while (0)

INLINE void read_arguments(struct call *call, struct pt_regs *registers)
{
    const struct pt_regs___x86 *x86 = (void *)registers;
    const struct pt_regs___arm64 *arm = (void *)registers;
    const uint64_t width = call->is_compat ? 0xffffffff : ~0ul;
    if (!HAS_FIELD(x86->orig_ax)) {
        TAKE(0, arm->orig_x0); TAKE(1, arm->regs[1]); TAKE(2, arm->regs[2]);
        TAKE(3, arm->regs[3]); TAKE(4, arm->regs[4]); TAKE(5, arm->regs[5]);
    } else if (call->is_compat) {
        TAKE(0, x86->bx); TAKE(1, x86->cx); TAKE(2, x86->dx);
        TAKE(3, x86->si); TAKE(4, x86->di); TAKE(5, x86->bp);
    } else {
        TAKE(0, x86->di); TAKE(1, x86->si); TAKE(2, x86->dx);
        TAKE(3, x86->r10); TAKE(4, x86->r8); TAKE(5, x86->r9);
    }
}
