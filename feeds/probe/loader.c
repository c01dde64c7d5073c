#include "loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_LINKS 9
#define LIBBPF_WARN 0
#define BPF_NOEXIST 1
#define BPF_TRACE_RAW_TP 23

typedef int print_function(int level, const char *format, va_list arguments);
typedef int record_function(void *context, void *record, size_t size);

/* libbpf 1.x, with its opaque types as void. */
#define LIBBPF_FUNCTIONS(X)                                                    \
    X(void *, libbpf_set_print, print_function *)                              \
    X(void *, bpf_object__open_mem, const void *, size_t, const void *)        \
    X(int, bpf_object__load, void *)                                           \
    X(void, bpf_object__close, void *)                                         \
    X(void *, bpf_object__next_program, void *, void *)                        \
    X(void *, bpf_object__find_program_by_name, void *, const char *)          \
    X(int, bpf_object__find_map_fd_by_name, void *, const char *)              \
    X(int, libbpf_find_vmlinux_btf_id, const char *, int)                      \
    X(int, bpf_program__set_autoload, void *, _Bool)                           \
    X(_Bool, bpf_program__autoload, void *)                                    \
    X(int, bpf_program__fd, void *)                                            \
    X(void *, bpf_object__find_map_by_name, void *, const char *)              \
    X(int, bpf_map__reuse_fd, void *, int)                                     \
    X(int, bpf_map__set_initial_value, void *, const void *, size_t)           \
    X(void *, bpf_program__attach, void *)                                     \
    X(int, bpf_link__fd, void *)                                               \
    X(int, bpf_link__destroy, void *)                                          \
    X(int, bpf_iter_create, int)                                               \
    X(int, bpf_map_update_elem, int, const void *, const void *, uint64_t)     \
    X(void *, ring_buffer__new, int, record_function *, void *, const void *) \
    X(int, ring_buffer__consume, void *)                                       \
    X(void, ring_buffer__free, void *)

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
LIBBPF_FUNCTIONS(DECLARE)

struct probe {
    void *objects[PROBE_COPIES], *ring, *sweep, *links[PROBE_COPIES][MOST_LINKS];
    uint32_t copies;
    struct probe_globals *globals;
    char *cursor, *end;
};

/* Calls last, so that no thread is found whose forks and exit would be missed. */
static const char *const programs[MOST_LINKS] = {
    "on_cgroup_rmdir", "on_cgroup_mkdir", "on_exit",       "on_exec", "on_fork",
    "on_complete",     "on_submit_req",   "on_submit_sqe", "on_call"};
static const char *const shared_maps[] = {"ring", "threads", "cgroups", "globals", "repeats", "opens"};

static char message[400];

static int keep_message(int level, const char *format, va_list arguments)
{
    if (level == LIBBPF_WARN && !message[0]) /* the first warning is the cause */
        vsnprintf(message, sizeof message, format, arguments);
    return 0;
}

static int find_libbpf(void)
{
    void *library = dlopen("libbpf.so.1", RTLD_NOW);
#define FIND(result, name, ...)                                \
    if (!library || !(*(void **)&name = dlsym(library, #name))) \
        return -ELIBACC;
    LIBBPF_FUNCTIONS(FIND)
    libbpf_set_print(keep_message);
    return 0;
}

/* A negative result stops libbpf after this record. */
static int take_record(void *context, void *record, size_t size)
{
    probe *self = context;
    memcpy(self->cursor, record, size);
    self->cursor += size;
    return (size_t)(self->end - self->cursor) < sizeof(struct probe_event) ? -ENOSPC : 0;
}

static int map_named(probe *self, const char *name)
{
    return bpf_object__find_map_fd_by_name(self->objects[0], name);
}

static int has_tracepoint(const char *name)
{
    const int is_there = libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP) > 0;
    message[0] = 0; /* libbpf warns of a name that it does not find */
    return is_there;
}

static void *program_named(probe *self, uint32_t copy, const char *name)
{
    return bpf_object__find_program_by_name(self->objects[copy], name);
}

static int load_copy(probe *self, uint32_t copy, const void *code, size_t size, int has_submit_req,
                     int has_submit_sqe)
{
    void *object = self->objects[copy] = bpf_object__open_mem(code, size, NULL);
    if (!object)
        return -errno;
    bpf_program__set_autoload(program_named(self, copy, "on_submit_req"), has_submit_req);
    bpf_program__set_autoload(program_named(self, copy, "on_submit_sqe"), has_submit_sqe);
    bpf_program__set_autoload(program_named(self, copy, "on_complete"), has_submit_req || has_submit_sqe);
    bpf_program__set_autoload(program_named(self, copy, "sweep"), !copy);
    const struct probe_copy which = {copy, self->copies};
    int error = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &which,
                                           sizeof which);
    for (size_t i = 0; copy && !error && i < sizeof shared_maps / sizeof *shared_maps; i++)
        error = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, shared_maps[i]),
                                  map_named(self, shared_maps[i]));
    return error ? error : bpf_object__load(object);
}

static int set_up(probe *self, const void *object, size_t size)
{
    const int has_submit_req = has_tracepoint("io_uring_submit_req");
    const int has_submit_sqe = !has_submit_req && has_tracepoint("io_uring_submit_sqe");
    for (uint32_t copy = 0; copy < self->copies; copy++) {
        const int error = load_copy(self, copy, object, size, has_submit_req, has_submit_sqe);
        if (error)
            return error;
    }
    void *shared = mmap(NULL, sizeof *self->globals, PROT_READ | PROT_WRITE, MAP_SHARED,
                        map_named(self, "globals"), 0);
    if (shared == MAP_FAILED)
        return -errno;
    self->globals = shared;
    self->globals->sees_io_uring = has_submit_req || has_submit_sqe;
    self->ring = ring_buffer__new(map_named(self, "ring"), take_record, self, NULL);
    if (!self->ring)
        return -errno;
    self->sweep = bpf_program__attach(program_named(self, 0, "sweep"));
    return self->sweep ? probe_sweep(self) : -errno; /* which learns the agent's pid namespace */
}

int probe_open(const void *object, size_t size, uint32_t copies, probe **opened)
{
    message[0] = 0;
    int error = find_libbpf();
    if (error)
        return error;
    if (!(*opened = calloc(1, sizeof **opened)))
        return -ENOMEM;
    (*opened)->copies = copies < PROBE_COPIES ? copies : PROBE_COPIES;
    if ((error = set_up(*opened, object, size)))
        probe_close(*opened);
    return error;
}

int probe_attach(probe *self)
{
    for (int i = 0; i < MOST_LINKS; i++) {
        for (uint32_t copy = 0; copy < self->copies; copy++) {
            void *program = program_named(self, copy, programs[i]);
            if (bpf_program__autoload(program) && !(self->links[copy][i] = bpf_program__attach(program)))
                return -errno;
        }
    }
    return 0;
}

int probe_program(probe *self, uint32_t copy, uint32_t program)
{
    if (copy >= self->copies || program >= MOST_LINKS)
        return -ENOENT;
    return self->links[copy][program] ? bpf_program__fd(program_named(self, copy, programs[program])) : 0;
}

void probe_close(probe *self)
{
    for (int i = MOST_LINKS - 1; i >= 0; i--)
        for (uint32_t copy = 0; copy < self->copies; copy++)
            bpf_link__destroy(self->links[copy][i]);
    bpf_link__destroy(self->sweep);
    ring_buffer__free(self->ring);
    if (self->globals)
        munmap(self->globals, sizeof *self->globals);
    for (uint32_t copy = 0; copy < self->copies; copy++)
        bpf_object__close(self->objects[copy]);
    free(self);
}

const char *probe_message(void)
{
    return message;
}

struct probe_globals *probe_globals(probe *self)
{
    return self->globals;
}

int probe_watch_process(probe *self, int pid, const struct probe_thread *thread)
{
    /* Not os.pidfd_open, which a Python that was built on old headers lacks. */
    const int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return -errno;
    const int error = bpf_map_update_elem(map_named(self, "threads"), &pidfd, thread, BPF_NOEXIST);
    close(pidfd);
    return error == -EEXIST ? 0 : error;
}

int probe_watch_cgroup(probe *self, uint64_t id, const struct probe_cgroup *cgroup)
{
    self->globals->cgroup_hints[id % PROBE_CGROUP_HINTS] |= cgroup->target != 0;
    return bpf_map_update_elem(map_named(self, "cgroups"), &id, cgroup, 0);
}

int probe_descriptor(probe *self)
{
    return map_named(self, "ring");
}

int probe_sweep(probe *self)
{
    const int iterator = bpf_iter_create(bpf_link__fd(self->sweep));
    if (iterator < 0)
        return iterator;
    char nothing; /* the sweep prints nothing, so one read runs it over all tasks */
    const int error = read(iterator, &nothing, 1) < 0 ? -errno : 0;
    close(iterator);
    return error;
}

long probe_drain(probe *self, char *buffer, size_t size)
{
    self->cursor = buffer;
    self->end = buffer + size;
    const int result = ring_buffer__consume(self->ring);
    return result < 0 && result != -ENOSPC ? result : self->cursor - buffer;
}
