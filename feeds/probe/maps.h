/* The probe's maps. */
#pragma once
#include "kernel.h"
#include "shared.h"

struct {
    MAP_NUMBER(type, MAP_RINGBUF);
    MAP_NUMBER(max_entries, PROBE_RING_BYTES);
} ring SEC(".maps");

struct {
    MAP_NUMBER(type, MAP_TASK_STORAGE);
    MAP_NUMBER(map_flags, F_NO_PREALLOC);
    MAP_TYPE(key, int);
    MAP_TYPE(value, struct probe_thread);
} threads SEC(".maps");

struct {
    MAP_NUMBER(type, MAP_HASH);
    MAP_NUMBER(map_flags, F_NO_PREALLOC);
    MAP_NUMBER(max_entries, 16384);
    MAP_TYPE(key, uint64_t);
    MAP_TYPE(value, struct probe_cgroup);
} cgroups SEC(".maps");

struct {
    MAP_NUMBER(type, MAP_ARRAY);
    MAP_NUMBER(map_flags, F_MMAPABLE);
    MAP_NUMBER(max_entries, 1);
    MAP_TYPE(key, uint32_t);
    MAP_TYPE(value, struct probe_globals);
} globals SEC(".maps");

struct draft {
    struct probe_event event;
    struct probe_identity identity;
    uint32_t used; /* of the event's text */
};

/* One for each program, since one may interrupt another but never itself. */
enum { FOR_CALL, FOR_FORK, FOR_EXEC, FOR_SWEEP, FOR_SUBMISSION, FOR_COMPLETION, DRAFTS };

struct {
    MAP_NUMBER(type, MAP_PERCPU_ARRAY);
    MAP_NUMBER(max_entries, DRAFTS);
    MAP_TYPE(key, uint32_t);
    MAP_TYPE(value, struct draft);
} drafts SEC(".maps");

INLINE struct probe_globals *get_globals(void)
{
    const uint32_t only = 0;
    return map_lookup(&globals, &only);
}
