/* The few kernel types and helpers that the probe uses. libbpf relocates each field to the running
 * kernel's layout, so no kernel headers are needed. Numbers are from include/uapi/linux/bpf.h. */
#pragma once
#include <stdint.h>

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
/* The verifier checks such a function once, and not again for each way to reach it. */
#define GLOBAL __attribute__((noinline))
#define MAP_NUMBER(name, value) int (*name)[value]
#define MAP_TYPE(name, type) type *name

#define MAP_HASH 1
#define MAP_ARRAY 2
#define MAP_PERCPU_ARRAY 6
#define MAP_LRU_HASH 9
#define MAP_RINGBUF 27
#define MAP_TASK_STORAGE 29
#define F_NO_PREALLOC 1
#define F_MMAPABLE 1024
#define STORAGE_CREATE 1
#define RB_NO_WAKEUP 1
#define RB_FORCE_WAKEUP 2
#define RB_AVAIL_DATA 0

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct qstr { unsigned int hash; const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct timespec64 { long long tv_sec; };
struct inode { unsigned short i_mode; unsigned long i_ino; long long i_size, i_mtime_sec; };
struct inode___before_6_11 { struct timespec64 __i_mtime; };
struct inode___before_6_7 { struct timespec64 i_mtime; };
struct file { struct path f_path; struct inode *f_inode; void *private_data; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct mm_struct { struct file *exe_file; unsigned long arg_start, arg_end; };
struct fs_struct { struct path root, pwd; };
struct linux_binprm { const char *filename; };
struct in6_addr { unsigned char in6_u[16]; };
struct sock_common {
    unsigned int skc_daddr, skc_rcv_saddr;
    unsigned short skc_dport, skc_num, skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock { struct sock_common __sk_common; unsigned char sk_userlocks : 4; };
struct socket { struct sock *sk; };
struct unix_sock { struct path path; struct sock *peer; };
struct io_ring_ctx {
    unsigned int flags, *sq_array, cached_sq_head, sq_entries;
    struct io_uring_sqe *sq_sqes;
};
struct io_cqe { int res; };
struct io_cmd_data { struct file *file; };
struct io_kiocb {
    struct io_cmd_data cmd;
    unsigned char opcode;
    struct io_cqe cqe;
    struct io_ring_ctx *ctx;
};
struct bpf_local_storage_data { struct bpf_local_storage_map *smap; };
struct bpf_local_storage { struct bpf_local_storage_data *cache[16]; };
struct bpf_local_storage_map { unsigned short cache_idx; };
struct pt_regs { int unused; };
struct pt_regs___x86 { unsigned long orig_ax, di, si, dx, r10, r8, r9, bx, cx, bp; };
struct pt_regs___arm64 { unsigned long long regs[31], orig_x0; int syscallno; };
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
    struct files_struct *files;
    struct bpf_local_storage *bpf_storage;
    char comm[16];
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

/* From Linux 6.2 the verifier can be told a pointer's type, and a field is then one load. A READ
 * takes 15 to 35 ns. The probe is built both ways. */
#ifdef HAS_CASTS
extern void *bpf_rdonly_cast(const void *, uint32_t) __attribute__((section(".ksyms")));
#define TYPED(type, pointer) ((type *)bpf_rdonly_cast(pointer, __builtin_btf_type_id(*(type *)0, 1)))
#define LOAD(field) (field)
#else
#define TYPED(type, pointer) ((type *)(pointer))
#define LOAD(field) READ(field)
#endif

/* Reads a field that is a few bits wide in some kernels. */
#define READ_BITS(pointer, field)                                                   \
    ({                                                                              \
        uint64_t bits_ = 0;                                                         \
        read_kernel(&bits_, __builtin_preserve_field_info((pointer)->field, 1),     \
                    (char *)(pointer) + __builtin_preserve_field_info((pointer)->field, 0)); \
        bits_ << __builtin_preserve_field_info((pointer)->field, 4) >>              \
            __builtin_preserve_field_info((pointer)->field, 5);                     \
    })

/* Stops the compiler from dropping a bounds check that the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *, uint64_t) = (void *)2;
static long (*const map_delete)(void *map, const void *key) = (void *)3;
static long (*const read_user)(void *to, uint32_t size, uint64_t from) = (void *)112;
static long (*const read_kernel)(void *to, uint32_t size, const void *from) = (void *)113;
static long (*const read_user_string)(void *to, uint32_t size, uint64_t from) = (void *)114;
static long (*const read_kernel_string)(void *to, uint32_t size, const void *from) = (void *)115;
static uint64_t (*const boot_nanoseconds)(void) = (void *)125;
static long (*const ring_output)(void *ring, void *record, uint64_t size, uint64_t) = (void *)130;
static void *(*const ring_reserve)(void *ring, uint64_t size, uint64_t flags) = (void *)131;
static void (*const ring_submit)(void *record, uint64_t flags) = (void *)132;
static void (*const ring_discard)(void *record, uint64_t flags) = (void *)133;
static uint64_t (*const ring_query)(void *ring, uint64_t what) = (void *)134;
static void *(*const task_storage)(void *map, struct task_struct *, void *, uint64_t) = (void *)156;
static struct task_struct *(*const current_task)(void) = (void *)158;
static struct pt_regs *(*const task_registers)(struct task_struct *) = (void *)175;
