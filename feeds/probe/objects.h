/* Finds the files that a call names. */
#pragma once
#include "texts.h"

#define AT_FDCWD -100

struct call {
    uint64_t arguments[8];
    int64_t result;
    uint16_t code;
    uint16_t has_returned; /* io_uring tells of most operations before they run */
    uint16_t is_compat;
    uint16_t whose; /* draft */
};

INLINE uint64_t argument(const struct call *call, int8_t place)
{
    return place < 0 ? 0 : call->arguments[place & 7];
}

INLINE struct file *file_of(struct task_struct *task, uint32_t descriptor)
{
    struct fdtable *table = task->files->fdt;
    struct file *file = 0;
    if (descriptor < table->max_fds)
        read_kernel(&file, sizeof file, READ(table->fd) + descriptor);
    return file;
}

/* The kernel's folder, and the path from it as the process gave it. Says whether there was one. */
GLOBAL int add_place(struct draft *draft, uint32_t text, int descriptor, uint64_t path)
{
    struct task_struct *task = current_task();
    char first = 0;
    if (path)
        read_user(&first, 1, path);
    if (first != '/') {
        struct file *file = file_of(task, (uint32_t)descriptor);
        if (!add_path(draft, text, descriptor == AT_FDCWD ? &READ(task->fs)->pwd : &file->f_path, task))
            return 0;
    }
    return !path || add_text(draft, text + 1, USER_STRING, path, PATH_BYTES);
}

INLINE int add_named(struct draft *draft, uint32_t text, const struct call *call, int8_t folder,
                     int8_t path)
{
    if (folder < 0 && path < 0)
        return 1;
    return add_place(draft, text, folder < 0 ? AT_FDCWD : (int)argument(call, folder),
                     argument(call, path));
}
