/* What the kernel probe and the agent both see. cffi reads this file too. */
#pragma once
#include <stdint.h>

#define PROBE_BATCH 128         /* calls in one record */
#define PROBE_NUMBERS 4096      /* a call number is clipped to one less than this... */
#define PROBE_COMPAT 4096       /* ...and gets this added if it is from the 32-bit table */
#define PROBE_PATH 256
#define PROBE_NAME 128
#define PROBE_PATTERNS 32
#define PROBE_AFFIX 128
#define PROBE_RING_BYTES 2097152

/* Kinds of record. */
#define PROBE_CALLS 1
#define PROBE_EXIT 2  /* a thread's last calls */
#define PROBE_FOUND 3 /* a thread that was already running */
#define PROBE_FORK 4
#define PROBE_EXEC 5

struct probe_header {
    uint16_t kind;
    uint16_t count;  /* of calls */
    uint32_t uid;    /* in every record, since servers change it after they fork */
    uint64_t thread; /* a serial number, since pids are reused */
    uint64_t time;   /* CLOCK_BOOTTIME, in nanoseconds */
    uint64_t first;  /* how many calls the thread made before these */
};

struct probe_calls {
    struct probe_header header;
    uint16_t calls[PROBE_BATCH];
};

struct probe_path {
    uint32_t is_whole;
    uint32_t bytes;
    char text[384]; /* PROBE_PATH + PROBE_NAME: each part ends in a zero, the last part first */
};

/* Pids are those of the agent's namespace. */
struct probe_identity {
    struct probe_header header;
    uint64_t parent_thread;
    uint64_t file_size;
    int64_t file_time;
    uint32_t target;
    uint32_t tid;
    uint32_t pid;
    uint32_t parent_pid;
    char cgroup[PROBE_NAME];
    struct probe_path path;
    struct probe_path parent_path; /* only for PROBE_FOUND */
};

/* Kept on each watched thread. The agent makes one with `target` set to watch a process. */
struct probe_thread {
    uint32_t target;
    uint32_t dormant; /* the agent and its children are not traced until they execute something */
    uint32_t count;
    uint32_t owes; /* the kind of identity record that has yet to be sent, or 0 */
    uint64_t serial;
    uint64_t parent_thread;
    uint64_t first;
    uint64_t swept;
    uint16_t calls[PROBE_BATCH];
};

struct probe_cgroup {
    uint32_t target;   /* 0 if it is not watched */
    uint32_t patterns; /* a bit for each pattern that is tried on new children */
    char name[PROBE_NAME]; /* of the cgroup that matched: this one or one above it */
};

/* A name with at most one star. */
struct probe_pattern {
    uint32_t target;
    uint32_t has_star;
    uint32_t prefix_bytes;
    uint32_t suffix_bytes;
    char prefix[PROBE_AFFIX];
    char suffix[PROBE_AFFIX];
};

struct probe_globals {
    uint32_t active; /* a call was made since the agent cleared this */
    uint32_t has_cgroups;
    uint32_t has_pids;
    uint32_t pid_level;
    uint32_t exec_number;
    uint32_t slice_patterns; /* the patterns that descend only through systemd's slices */
    uint64_t apart[8];       /* keeps the counters off the cache line that each call reads */
    uint64_t serials;
    uint64_t lost_calls;
    uint64_t lost_records;
    struct probe_pattern patterns[PROBE_PATTERNS];
};
