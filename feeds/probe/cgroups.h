/* Matches new cgroups in the kernel, so that a restarted service is watched from its first call.
 * The agent enters the cgroups that were there before. */
#pragma once
#include "maps.h"

struct cgroup_name {
    char text[PROBE_NAME];
};

GLOBAL int pattern_target(uint32_t index, const struct cgroup_name *name, uint32_t length)
{
    const struct probe_globals *all = get_globals();
    if (!all || !name)
        return 0;
    const struct probe_pattern *pattern = &all->patterns[index % PROBE_PATTERNS];
    const uint32_t fixed = pattern->prefix_bytes + pattern->suffix_bytes;
    if (pattern->has_star ? length < fixed : length != fixed)
        return 0;
    for (uint32_t i = 0; i < PROBE_AFFIX && i < pattern->prefix_bytes; i++)
        if (name->text[i] != pattern->prefix[i])
            return 0;
    const uint32_t start = length - pattern->suffix_bytes;
    for (uint32_t i = 0; i < PROBE_AFFIX && i < pattern->suffix_bytes; i++)
        if (name->text[(start + i) % PROBE_NAME] != pattern->suffix[i])
            return 0;
    return (int)pattern->target;
}

INLINE int is_slice(const char *name, uint32_t length)
{
    uint64_t ending = 0;
    if (length >= 6)
        read_kernel(&ending, 6, name + length - 6);
    return ending == 0x6563696c732e; /* ".slice" */
}

SEC("tp_btf/cgroup_mkdir")
int on_cgroup_mkdir(uint64_t *arguments)
{
    struct cgroup *cgroup = (void *)arguments[0];
    struct probe_globals *all = get_globals();
    if (!all || cgroup->root->hierarchy_id) /* not of the unified hierarchy */
        return 0;
    const uint64_t id = cgroup->kn->id, parent_id = cgroup->self.parent->cgroup->kn->id;
    const struct probe_cgroup *parent = map_lookup(&cgroups, &parent_id);
    if (!parent)
        return 0;

    struct probe_cgroup entry = *parent;
    if (!entry.target) {
        const char *name = READ(cgroup->kn->name);
        const uint32_t length = (uint32_t)read_kernel_string(entry.name, sizeof entry.name, name) - 1;
        for (uint32_t index = 0; index < PROBE_PATTERNS && !entry.target; index++)
            if (parent->patterns >> index & 1)
                entry.target = (uint32_t)pattern_target(index, (void *)entry.name, length);
        if (!is_slice(name, length))
            entry.patterns &= ~all->slice_patterns;
    }
    if ((entry.target || entry.patterns) && map_update(&cgroups, &id, &entry, 0))
        __sync_fetch_and_add(&all->lost_records, 1);
    if (entry.target)
        all->cgroup_hints[id % PROBE_CGROUP_HINTS] = 1;
    return 0;
}

SEC("tp_btf/cgroup_rmdir")
int on_cgroup_rmdir(uint64_t *arguments)
{
    struct cgroup *cgroup = (void *)arguments[0];
    const uint64_t id = cgroup->kn->id;
    if (!cgroup->root->hierarchy_id)
        map_delete(&cgroups, &id);
    return 0;
}
