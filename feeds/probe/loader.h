/* Loads the probe through libbpf, which is looked for at run time. cffi reads this file too.
 * Functions return 0 or a count, or minus an errno. */
#pragma once
#include <stddef.h>

#include "shared.h"

typedef struct probe probe;

/* On failure probe_message() has libbpf's last words. ELIBACC means that libbpf is missing. */
int probe_open(const void *object, size_t size, uint32_t copies, probe **opened);
int probe_attach(probe *self);
void probe_close(probe *self);
const char *probe_message(void);

struct probe_globals *probe_globals(probe *self);
int probe_watch_process(probe *self, int pid, const struct probe_thread *thread);
int probe_watch_cgroup(probe *self, uint64_t id, const struct probe_cgroup *cgroup);

/* Gives the descriptor of each program in turn, or 0 if it is not attached. The last sees calls. */
int probe_program(probe *self, uint32_t copy, uint32_t program);

/* Readable when the ring is filling. */
int probe_descriptor(probe *self);
int probe_sweep(probe *self);

/* Moves whole records out of the ring until less than one more fits. Returns the bytes moved. */
long probe_drain(probe *self, char *buffer, size_t size);

/* The compiled probe: with casts, or for kernels that lack them. */
const char *probe_object(int has_casts, size_t *size);
