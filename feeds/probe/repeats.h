/* Keeps an effect in the kernel if its program has had it already in this epoch. */
#pragma once
#include "texts.h"

#define REPEAT_SETS 8192
#define REPEAT_WAYS 4
#define EPOCH_BITS 0xfful

struct repeat_set {
    uint64_t keys[REPEAT_WAYS];
};

/* Unlocked: a race only lets a repeat through, and the agent drops that. */
struct {
    MAP_NUMBER(type, MAP_ARRAY);
    MAP_NUMBER(max_entries, REPEAT_SETS);
    MAP_TYPE(key, uint32_t);
    MAP_TYPE(value, struct repeat_set);
} repeats SEC(".maps");

INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Whose effect it is: the program, its user, its cgroup and its root. */
INLINE uint64_t hash_of_actor(struct task_struct *task, const struct probe_globals *all)
{
    uint64_t hash = mix(all->epoch, task->mm->exe_file->f_inode->i_ino << 32 | task->real_cred->uid.val);
    hash = mix(hash, task->cgroups->dfl_cgrp->kn->id);
    return mix(hash, task->fs->root.dentry->d_name.hash);
}

struct link {
    struct dentry *parent;
    uint32_t name;
};

INLINE struct link link_of(struct dentry *dentry)
{
#ifndef HAS_CASTS
    struct link both;
    if (OFFSET_OF(struct dentry, d_name.hash) - OFFSET_OF(struct dentry, d_parent) == 8) {
        read_kernel(&both, sizeof both, &dentry->d_parent);
        return both;
    }
#endif
    return (struct link){LOAD(dentry->d_parent), LOAD(dentry->d_name.hash)};
}

/* By the kernel's own hash of each name on the way up, since dentries are reused and renamed. */
INLINE uint64_t hash_of_file(uint64_t hash, struct task_struct *task, uint32_t descriptor,
                             const struct probe_globals *all)
{
    /* A cast takes only structures, so the table's entry is read as a member of one. */
    const char *entry = (char *)(task->files->fdt->fd + descriptor);
    const struct file *file =
        LOAD(TYPED(struct mm_struct, entry - OFFSET_OF(struct mm_struct, exe_file))->exe_file);
    struct dentry *dentry = LOAD(file->f_path.dentry);
    for (int step = 0; step < MOST_PATH_STEPS; step++) {
        const struct link link = link_of(dentry);
        hash = mix(hash, link.name);
        if (link.parent == dentry)
            break;
        dentry = link.parent;
    }
    uint64_t mount = (uint64_t)LOAD(file->f_path.mnt);
#ifdef HAS_CASTS
    mount -= (uint64_t)all; /* which makes a number of a pointer */
#endif
    return mix(hash, mount);
}

GLOBAL uint64_t hash_of_draft(uint64_t hash, struct draft *draft)
{
    char *end = draft ? end_of_text(draft) : 0;
    if (!end)
        return hash;
    __builtin_memset(end, 0, 8);
    const struct probe_event *event = &draft->event;
    for (int i = 0; i < 3; i++)
        hash = mix(hash, event->numbers[i]);
    hash = mix(hash, event->error);
    const uint64_t *words = (const uint64_t *)event->text;
    for (uint32_t i = 0; i < PROBE_TEXT_BYTES / 8 && i * 8 < *(volatile uint32_t *)&draft->used; i++)
        hash = mix(hash, words[i]);
    return hash;
}

INLINE struct repeat_set *set_of(uint64_t hash)
{
    const uint32_t index = (uint32_t)(hash >> 40) % REPEAT_SETS;
    return map_lookup(&repeats, &index);
}

/* A key ends in its epoch, so that stale ones are replaced first. */
INLINE uint64_t key_of(uint64_t hash, const struct probe_globals *all)
{
    return (hash & ~EPOCH_BITS) | (all->epoch & EPOCH_BITS);
}

INLINE int is_repeat(uint64_t hash, const struct probe_globals *all)
{
    const struct repeat_set *set = set_of(hash);
    const uint64_t key = key_of(hash, all);
    for (int way = 0; set && way < REPEAT_WAYS; way++)
        if (set->keys[way] == key)
            return 1;
    return 0;
}

INLINE void remember(uint64_t hash, const struct probe_globals *all)
{
    struct repeat_set *set = set_of(hash);
    const uint64_t key = key_of(hash, all);
    if (!set)
        return;
    for (int way = 0; way < REPEAT_WAYS; way++) {
        if ((set->keys[way] ^ key) & EPOCH_BITS || way == REPEAT_WAYS - 1) {
            set->keys[way] = key;
            return;
        }
    }
}
