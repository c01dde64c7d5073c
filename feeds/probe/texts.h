/* Adds paths and other texts to the event that is being drafted. */
#pragma once
#include "maps.h"

#define MOST_PATH_STEPS 96
#define PATH_BYTES 4096 /* the kernel's PATH_MAX */
#define NAME_BYTES 256

INLINE struct draft *new_draft(uint32_t whose)
{
    struct draft *draft = map_lookup(&drafts, &whose);
    if (draft) {
        __builtin_memset(&draft->event, 0, __builtin_offsetof(struct probe_event, text));
        draft->used = 0;
    }
    return draft;
}

/* There is room for all the texts of any event. This only shows that to the verifier. */
INLINE char *end_of_text(struct draft *draft)
{
    /* Read back from the draft, so that the verifier sees one state for each step of a loop. */
    uint64_t used = *(volatile uint32_t *)&draft->used;
    OPAQUE(used);
    return used < PROBE_TEXT_BYTES - PATH_BYTES ? draft->event.text + used : 0;
}

INLINE void extend(struct draft *draft, uint64_t text, long bytes)
{
    OPAQUE(text);
    if (bytes > 0 && text < PROBE_TEXTS) {
        *(volatile uint32_t *)&draft->used += (uint32_t)bytes;
        *(volatile uint16_t *)&draft->event.sizes[text] += (uint16_t)bytes;
    }
}

enum source { KERNEL_BYTES, KERNEL_STRING, USER_BYTES, USER_STRING };

/* Says whether it could be read. */
GLOBAL int add_text(struct draft *draft, uint32_t text, uint32_t source, uint64_t from,
                    uint64_t size)
{
    char *end = draft ? end_of_text(draft) : 0;
    if (!end)
        return 0;
    OPAQUE(size);
    if (size > PATH_BYTES)
        size = PATH_BYTES;
    const long read = source == KERNEL_BYTES    ? read_kernel(end, size, (void *)from)
                      : source == KERNEL_STRING ? read_kernel_string(end, size, (void *)from)
                      : source == USER_BYTES    ? read_user(end, size, from)
                                                : read_user_string(end, size, from);
    extend(draft, text, read ? read : (long)size);
    return read >= 0;
}

INLINE void add_bytes(struct draft *draft, uint32_t text, const void *from, uint64_t size)
{
    char *end = end_of_text(draft);
    if (end && !read_kernel(end, size, from))
        extend(draft, text, (long)size);
}

/* Walks up from a `struct path` across mounts to the root of a `struct fs_struct`, as d_path does. */
GLOBAL int add_walk(struct draft *draft, uint32_t text, uint64_t path_address, uint64_t fs_address)
{
    const struct path *path = (void *)path_address;
    const struct fs_struct *fs = (void *)fs_address;
    struct dentry *root = READ(fs->root.dentry), *dentry = READ(path->dentry);
    struct vfsmount *root_mount = READ(fs->root.mnt), *visible = READ(path->mnt);
    if (!draft || !dentry)
        return 0;
    const uint32_t start = *(volatile uint32_t *)&draft->used;

    for (int step = 0;; step++) {
        if (step == MOST_PATH_STEPS || *(volatile uint32_t *)&draft->used - start > PATH_BYTES)
            return 1;
        if (dentry == root && visible == root_mount)
            break;
        if (dentry == READ(visible->mnt_root)) {
            struct mount *mount = (void *)visible - OFFSET_OF(struct mount, mnt);
            struct mount *above = READ(mount->mnt_parent);
            if (above == mount)
                break;
            dentry = READ(mount->mnt_mountpoint);
            visible = (void *)above + OFFSET_OF(struct mount, mnt);
            continue;
        }
        add_text(draft, text, KERNEL_STRING, (uint64_t)READ(dentry->d_name.name), NAME_BYTES);
        struct dentry *parent = READ(dentry->d_parent);
        if (parent == dentry) /* a file in no folder, such as a memfd */
            break;
        dentry = parent;
    }
    const uint16_t slash = '/';
    add_bytes(draft, text, &slash, sizeof slash);
    return 1;
}

INLINE int add_path(struct draft *draft, uint32_t text, const struct path *path,
                    struct task_struct *task)
{
    return add_walk(draft, text, (uint64_t)path, (uint64_t)READ(task->fs));
}
