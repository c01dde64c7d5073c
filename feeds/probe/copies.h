/* From Linux 7.2 a program can be preempted, and its CPU then skips it for all other threads. So
 * several copies are attached, and the first that runs does the work. */
#pragma once
#include "maps.h"

const volatile struct probe_copy copy = {0, 1};

/* The copies run in order, so one that finds its own bit or a later one begins a new event. */
INLINE int is_first_copy(uint8_t *copies, struct probe_globals *all)
{
    if (copy.count == 1)
        return 1;
    const uint8_t own = (uint8_t)(1 << copy.index), before = *copies;
    if (before && before < own) {
        *copies = before | own;
        return 0;
    }
    if (before && !(before & (before - 1))) /* all but one were held up, and so perhaps all */
        all->doubts++;
    *copies = own;
    return 1;
}

/* Before Linux 6.2 a lookup fails while another task on its CPU is preempted within one. */
INLINE int has_hidden_storage(struct task_struct *task)
{
#ifdef HAS_CASTS
    return 0;
#else
    const void *typed = &threads;
    struct bpf_local_storage_map *map;
    read_kernel(&map, sizeof map, &typed);
    struct bpf_local_storage_data *data;
    const char *cache = (char *)READ(task->bpf_storage) + OFFSET_OF(struct bpf_local_storage, cache);
    read_kernel(&data, sizeof data, cache + sizeof data * READ(map->cache_idx));
    return READ(data->smap) == map;
#endif
}
