"""What is known of system calls before any training."""

from anrad.model_format.detection import HIGH, LOW, MEDIUM

_LISTING_CALLS = "getdents", "getdents64"
# What an intruder needs, and a busy service seldom does in a new place: reach out, list folders,
# make files runnable or replace them, gain rights, and enter other processes or the kernel.
SENSITIVE_CALLS = (
    *("connect", "bind", "listen", *_LISTING_CALLS),
    *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "fchownat", "memfd_create"),
    *("link", "linkat", "symlink", "symlinkat", "mknod", "mknodat", "execve", "execveat"),
    *("setuid", "setreuid", "setresuid", "capset", "chroot", "pivot_root", "mount", "move_mount"),
    *("setns", "unshare", "ptrace", "process_vm_writev", "init_module", "finit_module", "bpf"),
    *("io_uring_setup", "userfaultfd", "keyctl"),
)

# Schedulers, allocators, garbage collectors and signals put these anywhere, and the more so under
# load. They touch nothing outside the process.
HOUSEKEEPING_CALLS = (
    *("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"),
    *("futex", "futex_waitv", "nanosleep", "clock_nanosleep", "sched_yield", "membarrier"),
    *("clock_gettime", "gettimeofday", "time", "times", "getrusage", "gettid", "sched_getaffinity"),
    *("brk", "mmap", "mmap2", "munmap", "mremap", "mprotect", "madvise"),
    *("rt_sigreturn", "rt_sigprocmask", "rt_sigsuspend", "sigaltstack", "tgkill"),
    *("restart_syscall", "wait4", "waitid", "set_robust_list", "rseq"),
)

# Where effects are judged, what these touch says more than their order does.
CALLS_WITH_EFFECTS = frozenset(
    (
        *("open", "openat", "openat2", "creat", "truncate", "mkdir", "mkdirat", "rmdir"),
        *("unlink", "unlinkat", "rename", "renameat", "renameat2", "connect", "bind", "listen"),
        *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "lchown", "fchown", "fchownat"),
        *("link", "linkat", "symlink", "symlinkat", "mknod", "mknodat", "execve", "execveat"),
    )
)
# And these only work on files and sockets, as a first eviction, checkpoint or large reply does.
FILE_CALLS = frozenset(
    (
        *("read", "readv", "pread64", "preadv", "write", "writev", "pwrite64", "pwritev", "lseek"),
        *("sendfile", "splice", "copy_file_range", "fsync", "fdatasync", "sync_file_range"),
        *("ftruncate", "fallocate", "fadvise64", "flock", "fcntl", "utimensat", "umask", "close"),
        *("stat", "lstat", "fstat", "newfstatat", "statx", "statfs", "fstatfs", *_LISTING_CALLS),
        *("access", "faccessat", "faccessat2", "readlink", "readlinkat", "getcwd", "socket"),
        *("setsockopt", "getsockopt", "getsockname", "getpeername", "shutdown", "epoll_ctl"),
        *("sendto", "sendmsg", "sendmmsg", "recvfrom", "recvmsg", "recvmmsg"),
    )
)

# An exploit begins just after one of these.
RECEIVING_CALLS = "recvfrom", "recvmsg", "recvmmsg", "recv"
READING_CALLS = "read", "readv"


def severity_of(call: str, is_rare: bool) -> str:
    """Say how much it matters that a program made this call where it was not expected."""
    if call in SENSITIVE_CALLS and call not in _LISTING_CALLS:
        return HIGH if is_rare else MEDIUM
    return MEDIUM if is_rare and call not in HOUSEKEEPING_CALLS else LOW
