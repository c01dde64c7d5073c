/* The few kernel types and helpers that the probe uses. libbpf relocates each field to the running
 * kernel's layout, so no kernel headers are needed. Numbers are from include/uapi/linux/bpf.h. */
#pragma once
#include <stdint.h>

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define MAP_NUMBER(name, value) int (*name)[value]
#define MAP_TYPE(name, type) type *name

#define MAP_HASH 1
#define MAP_ARRAY 2
#define MAP_RINGBUF 27
#define MAP_TASK_STORAGE 29
#define F_NO_PREALLOC 1
#define F_MMAPABLE 1024
#define STORAGE_CREATE 1
#define RB_NO_WAKEUP 1
#define RB_FORCE_WAKEUP 2
#define RB_AVAIL_DATA 0

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct timespec64 { long long tv_sec; };
struct inode { long long i_size; long long i_mtime_sec; };
struct inode___before_6_11 { struct timespec64 __i_mtime; };
struct inode___before_6_7 { struct timespec64 i_mtime; };
struct file { struct path f_path; struct inode *f_inode; };
struct mm_struct { struct file *exe_file; };
struct fs_struct { struct path root; };
struct upid { int nr; };
struct pid { unsigned int level; struct upid numbers[1]; };
typedef struct { unsigned int val; } kuid_t;
struct cred { kuid_t uid; };
struct kernfs_node { const char *name; unsigned long long id; };
struct cgroup_subsys_state { struct cgroup_subsys_state *parent; struct cgroup *cgroup; };
struct cgroup_root { int hierarchy_id; };
struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};
struct css_set { struct cgroup *dfl_cgrp; };
struct thread_info { unsigned long flags; };
struct thread_info___x86 { unsigned int status; };
struct task_struct {
    struct thread_info thread_info;
    struct task_struct *group_leader;
    struct task_struct *real_parent;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct fs_struct *fs;
    const struct cred *real_cred;
    struct css_set *cgroups;
    int pid;
    int tgid;
};
struct bpf_iter__task { struct task_struct *task; };
#pragma clang attribute pop

#define HAS_FIELD(field) __builtin_preserve_field_info(field, 2)
#define OFFSET_OF(type, field) __builtin_preserve_field_info(((type *)0)->field, 0)
#define SIZE_OF(type) __builtin_preserve_type_info(*(type *)0, 1)

/* Reads a field through a pointer that the verifier does not know the type of. */
#define READ(field)                                     \
    ({                                                  \
        __typeof__((void)0, field) value_;              \
        read_kernel(&value_, sizeof value_, &(field)); \
        value_;                                         \
    })

/* Stops the compiler from dropping a bounds check that the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *, uint64_t) = (void *)2;
static long (*const map_delete)(void *map, const void *key) = (void *)3;
static uint64_t (*const current_cgroup_id)(void) = (void *)80;
static long (*const read_kernel)(void *to, uint32_t size, const void *from) = (void *)113;
static long (*const read_kernel_string)(void *to, uint32_t size, const void *from) = (void *)115;
static uint64_t (*const boot_nanoseconds)(void) = (void *)125;
static void *(*const ring_reserve)(void *ring, uint64_t size, uint64_t flags) = (void *)131;
static void (*const ring_submit)(void *record, uint64_t flags) = (void *)132;
static void (*const ring_discard)(void *record, uint64_t flags) = (void *)133;
static uint64_t (*const ring_query)(void *ring, uint64_t what) = (void *)134;
static void *(*const task_storage)(void *map, struct task_struct *, void *, uint64_t) = (void *)156;
static struct task_struct *(*const current_task)(void) = (void *)158;
