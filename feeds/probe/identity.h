/* Who a thread is. It is read in the kernel, since a short process is gone before /proc is read. */
#pragma once
#include "maps.h"

#define MOST_PATH_STEPS 40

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

/* The executable's path. Walks up to the task's own root, as the kernel's d_path does. */
static __attribute__((noinline)) void read_path(struct probe_path *out, struct task_struct *task)
{
    struct file *file = READ(READ(task->mm)->exe_file);
    struct fs_struct *fs = READ(task->fs);
    struct dentry *root = READ(fs->root.dentry), *dentry = READ(file->f_path.dentry);
    struct vfsmount *root_mount = READ(fs->root.mnt), *visible = READ(file->f_path.mnt);
    out->bytes = out->is_whole = 0;

    for (int step = 0; step < MOST_PATH_STEPS; step++) {
        struct mount *mount = (void *)visible - OFFSET_OF(struct mount, mnt);
        struct mount *above = READ(mount->mnt_parent);
        const int at_top = dentry == READ(visible->mnt_root);
        if ((dentry == root && visible == root_mount) || (at_top && above == mount)) {
            out->is_whole = 1;
            return;
        }
        if (at_top) {
            dentry = READ(mount->mnt_mountpoint);
            visible = (void *)above + OFFSET_OF(struct mount, mnt);
            continue;
        }
        /* Read back from the record, so that the verifier sees one state for each step. */
        uint64_t used = *(volatile uint32_t *)&out->bytes;
        OPAQUE(used);
        if (used >= PROBE_PATH)
            return;
        const void *name = READ(dentry->d_name.name);
        const long bytes = read_kernel_string(out->text + used, PROBE_NAME, name);
        out->bytes += bytes > 0 ? (uint32_t)bytes : 0;
        struct dentry *parent = READ(dentry->d_parent);
        if (parent == dentry) { /* a file in no folder, such as a memfd */
            out->is_whole = 1;
            return;
        }
        dentry = parent;
    }
}

INLINE void read_identity(struct probe_identity *out, struct task_struct *task, uint32_t level)
{
    struct task_struct *leader = READ(task->group_leader), *parent = READ(leader->real_parent);
    out->tid = pid_at_level(task, level);
    out->pid = pid_at_level(leader, level);
    out->parent_pid = pid_at_level(READ(parent->group_leader), level);

    struct kernfs_node *node = READ(READ(READ(task->cgroups)->dfl_cgrp)->kn);
    const uint64_t id = READ(node->id);
    const struct probe_cgroup *watched = map_lookup(&cgroups, &id);
    const char *name = watched && watched->target ? watched->name : READ(node->name);
    read_kernel_string(out->cgroup, sizeof out->cgroup, name);

    struct file *file = READ(READ(task->mm)->exe_file);
    struct inode *inode = READ(file->f_inode);
    out->file_size = (uint64_t)READ(inode->i_size);
    out->file_time = modified_at(inode);
    read_path(&out->path, task);
    out->parent_path.bytes = 0;
    if (out->header.kind == PROBE_FOUND)
        read_path(&out->parent_path, parent);
}
