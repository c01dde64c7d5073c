/* Who a thread is. It is read in the kernel, since a short process is gone before /proc is read. */
#pragma once
#include "texts.h"

#define COMMAND_LINE_BYTES 2048

INLINE uint32_t pid_at_level(struct task_struct *task, uint32_t level)
{
    struct pid *pid = READ(task->thread_pid);
    if (READ(pid->level) < level)
        return 0;
    struct upid *at_level = (void *)pid + OFFSET_OF(struct pid, numbers) + level * SIZE_OF(struct upid);
    return (uint32_t)READ(at_level->nr);
}

INLINE int64_t modified_at(struct inode *inode)
{
    struct inode___before_6_11 *older = (void *)inode;
    struct inode___before_6_7 *oldest = (void *)inode;
    if (HAS_FIELD(inode->i_mtime_sec))
        return READ(inode->i_mtime_sec);
    if (HAS_FIELD(older->__i_mtime))
        return READ(older->__i_mtime.tv_sec);
    return READ(oldest->i_mtime.tv_sec);
}

INLINE void read_family(struct probe_identity *out, struct task_struct *task, uint32_t level,
                        int generations)
{
    __builtin_memset(out->family, 0, sizeof out->family);
    for (int i = 0; i < PROBE_ANCESTORS && i < generations; i++) {
        task = READ(task->group_leader);
        out->family[i].pid = pid_at_level(task, level);
        read_kernel(out->family[i].name, sizeof out->family[i].name, task->comm);
        task = READ(task->real_parent);
    }
}

/* Never past its end, where the environment starts. */
INLINE void add_command_line(struct draft *draft, struct mm_struct *memory)
{
    const uint64_t start = READ(memory->arg_start), size = READ(memory->arg_end) - start;
    add_text(draft, PROBE_COMMAND_LINE, USER_BYTES, start,
             size < COMMAND_LINE_BYTES ? size : COMMAND_LINE_BYTES);
}

INLINE void add_identity(struct draft *draft, struct task_struct *task,
                         const struct probe_thread *thread, uint32_t kind, uint32_t level)
{
    struct probe_identity *out = &draft->identity;
    out->parent_thread = thread->parent_thread;
    out->target = thread->target;
    out->tid = pid_at_level(task, level);
    out->inner_tid = pid_at_level(task, READ(READ(task->thread_pid)->level));
    read_family(out, task, level, kind == PROBE_FORK ? 2 : PROBE_ANCESTORS);

    struct kernfs_node *node = READ(READ(READ(task->cgroups)->dfl_cgrp)->kn);
    const uint64_t id = READ(node->id);
    const struct probe_cgroup *watched = map_lookup(&cgroups, &id);
    const char *name = watched && watched->target ? watched->name : READ(node->name);
    read_kernel_string(out->cgroup, sizeof out->cgroup, name);
    read_kernel_string(out->own_cgroup, sizeof out->own_cgroup, READ(node->name));

    struct mm_struct *memory = READ(task->mm);
    struct file *file = READ(memory->exe_file);
    struct inode *inode = READ(file->f_inode);
    out->file_size = (uint64_t)READ(inode->i_size);
    out->file_time = modified_at(inode);
    add_path(draft, PROBE_PROGRAM, &file->f_path, task);
    if (kind == PROBE_FOUND) {
        struct task_struct *parent = READ(READ(task->group_leader)->real_parent);
        add_path(draft, PROBE_PARENT_PROGRAM, &READ(READ(parent->mm)->exe_file)->f_path, parent);
    }
    if (kind != PROBE_FORK && memory == READ(current_task()->mm)) /* a sweep runs in the agent */
        add_command_line(draft, memory);
    add_bytes(draft, PROBE_IDENTITY, out, sizeof *out);
}
