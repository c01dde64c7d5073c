/* What the kernel probe and the agent both see. cffi reads this file too. */
#pragma once
#include <stdint.h>

#define PROBE_BATCH 128    /* calls in one record */
#define PROBE_NUMBERS 4096 /* a call number is clipped to one less than this... */
#define PROBE_COMPAT 4096  /* ...and gets this added if it is from the 32-bit table */
#define PROBE_URING 8192   /* an operation of io_uring gets this */
#define PROBE_CODES 8448
#define PROBE_NAME 128
#define PROBE_PATTERNS 32
#define PROBE_AFFIX 128
#define PROBE_ANCESTORS 8
#define PROBE_COPIES 6
#define PROBE_CGROUP_HINTS 16384
#define PROBE_TEXT_BYTES 24576
#define PROBE_RING_BYTES 2097152

/* Kinds of record. Those from PROBE_EFFECT on are events. */
#define PROBE_CALLS 1
#define PROBE_EXIT 2 /* a thread's last calls */
#define PROBE_EFFECT 3
#define PROBE_FOUND 4 /* a thread that was already running */
#define PROBE_FORK 5
#define PROBE_EXEC 6

struct probe_header {
    uint8_t kind;
    uint8_t count;   /* of calls */
    uint16_t bytes;  /* of the whole record */
    uint32_t uid;    /* in every record, since servers change it after they fork */
    uint64_t thread; /* a serial number, since pids are reused */
    uint64_t time;   /* CLOCK_BOOTTIME, in nanoseconds */
    uint64_t first;  /* how many calls the thread made before these */
};

struct probe_calls {
    struct probe_header header;
    uint16_t calls[PROBE_BATCH];
};

/* An event's texts, in the order in which they stand. A folder or a program is a walk from the file
 * up: each name ends in a zero, and the last is "/" if the walk reached the root. */
#define PROBE_FOLDER 0
#define PROBE_PATH 1 /* as the process gave it, from that folder */
#define PROBE_SOURCE_FOLDER 2
#define PROBE_SOURCE_PATH 3
#define PROBE_CALL_LIST 4 /* the last of them had the effect */
#define PROBE_PROGRAM 5
#define PROBE_PARENT_PROGRAM 6
#define PROBE_COMMAND_LINE 7
#define PROBE_IDENTITY 8
#define PROBE_TEXTS 10

struct probe_event {
    struct probe_header header;
    uint64_t numbers[3]; /* those of the call's rule; or a family and port, and an address */
    uint16_t error;
    uint16_t is_folder;
    uint16_t sizes[PROBE_TEXTS];
    char text[PROBE_TEXT_BYTES];
};

struct probe_ancestor {
    uint32_t pid;
    char name[16];
};

/* Pids are those of the agent's namespace. */
struct probe_identity {
    uint64_t parent_thread;
    uint64_t file_size;
    int64_t file_time;
    uint32_t target;
    uint32_t tid;
    uint32_t inner_tid; /* in its own namespace */
    char cgroup[PROBE_NAME]; /* that was matched */
    char own_cgroup[PROBE_NAME];
    struct probe_ancestor family[PROBE_ANCESTORS]; /* the process itself, its parent, and so on */
};

/* How a call's arguments are read. */
#define PROBE_PLAIN 0 /* it has no effect */
#define PROBE_ENDS 1  /* nor does it return */
#define PROBE_PATHS 2
#define PROBE_OPEN 3
#define PROBE_OPEN_HOW 4 /* its flags and mode are in a structure */
#define PROBE_CLONE 5
#define PROBE_CLONE3 6
#define PROBE_CONNECT 7
#define PROBE_BIND 8
#define PROBE_LISTEN 9
#define PROBE_SEND 10
#define PROBE_SEND_MESSAGE 11

/* All but `how` are the places of arguments, or -1. With no `folder`, it is the working one. */
struct probe_rule {
    uint8_t how;
    int8_t folder; /* or the socket */
    int8_t path;   /* or the address */
    int8_t source_folder;
    int8_t source_path;
    int8_t numbers[3];
};

/* Kept on each watched thread. The agent makes one with `target` set to watch a process. */
struct probe_thread {
    uint32_t target;
    uint16_t dormant; /* the agent and its children are not traced until they execute something */
    uint16_t has_executed; /* and has yet to return from that call, which is counted already */
    uint8_t call_copies, submission_copies; /* a bit for each copy that has seen the latest */
    uint16_t doubts;                        /* as it last saw them */
    uint32_t count;
    uint32_t owes; /* the kind of identity record that has yet to be sent, or 0 */
    uint64_t serial;
    uint64_t parent_thread;
    uint64_t first;
    uint64_t swept;
    uint16_t calls[PROBE_BATCH];
};

struct probe_cgroup {
    uint32_t target;       /* 0 if it is not watched */
    uint32_t patterns;     /* a bit for each pattern that is tried on new children */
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

/* The loader sets this in each copy of the probe. */
struct probe_copy {
    uint32_t index;
    uint32_t count;
};

struct probe_globals {
    uint32_t active; /* a call was made since the agent cleared this */
    uint32_t epoch;  /* an effect is sent once in each; the agent moves it on */
    uint32_t doubts; /* counts the times when some thread's calls may have been missed */
    uint32_t pid_level;
    uint32_t sees_io_uring;
    uint32_t exec_number;
    uint32_t sigreturn_number;
    uint32_t slice_patterns; /* the patterns that descend only through systemd's slices */
    uint64_t apart[8];       /* keeps the counters off the cache line that each call reads */
    uint64_t serials;
    uint64_t lost_calls;
    uint64_t lost_records;
    uint64_t lost_effects;
    struct probe_pattern patterns[PROBE_PATTERNS];
    uint8_t cgroup_hints[PROBE_CGROUP_HINTS]; /* by id: set if such a cgroup may be watched */
    struct probe_rule rules[PROBE_CODES];
};
