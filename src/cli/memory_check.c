#include "memory_check.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Where a version of cgroups keeps its figures. The page cache is not counted as used, since the kernel gives it up. */
typedef struct hierarchy {
    const char *membership, *folder, *limit, *used[2];
} hierarchy;

static const hierarchy hierarchies[] = {
    {"0::/", "", "memory.max", {"anon ", "shmem "}},
    {":memory:/", "/memory", "memory.limit_in_bytes", {"total_rss ", "total_shmem "}},
};

/* The number on the first line that starts with `label`, or `otherwise`. */
static uint64_t read_number(const char *folder, const char *name, const char *label, uint64_t otherwise)
{
    char path[3 * PATH_MAX], line[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, label, strlen(label)) == 0;
    fclose(file);
    char *start = line + strlen(label), *end = start;
    uint64_t number = found ? strtoull(start, &end, 10) : 0;
    return end == start ? otherwise : number;
}

/* Any cgroup from this one up may have the limit. A container sees its own as the root. */
static uint64_t lower_to_cgroup(uint64_t room, const char *root, const hierarchy *kind, char *cgroup)
{
    for (char *end = cgroup + strcspn(cgroup, "\n"); end; end = strrchr(cgroup, '/')) {
        char folder[2 * PATH_MAX];
        *end = '\0';
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, kind->folder, cgroup);
        uint64_t limit = read_number(folder, kind->limit, "", UINT64_MAX);
        if (limit == UINT64_MAX)
            continue;
        uint64_t used =
            read_number(folder, "memory.stat", kind->used[0], 0) + read_number(folder, "memory.stat", kind->used[1], 0);
        uint64_t left = limit > used ? limit - used : 0;
        room = left < room ? left : room;
    }
    return room;
}

uint64_t memory_available(const char *root)
{
    char line[PATH_MAX];
    uint64_t room = read_number(root, "proc/meminfo", "MemAvailable:", UINT64_MAX / 1024) * 1024;
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return room;
    while (fgets(line, sizeof line, file))
        for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++)
            if (strstr(line, hierarchies[i].membership))
                room = lower_to_cgroup(room, root, &hierarchies[i], strchr(line, '/'));
    fclose(file);
    return room;
}

bool memory_check(const char *subject, uint64_t bytes, uint32_t copies, npy_error *error)
{
    enum { SMALL = 1 << 20 }; /* reading that much costs no more than asking */
    uint64_t room = bytes < SMALL ? UINT64_MAX : memory_available("");
    return bytes <= room / copies || npy_fail(error, "%s would take %.2f GB of memory, and %.2f GB is available",
                                              subject, (double)bytes * copies * 1e-9, (double)room * 1e-9);
}

bool memory_check_json(const char *subject, const char *text, size_t length, npy_error *error)
{
    enum { BYTES_PER_VALUE = 256 };
    uint64_t values = 0;
    for (size_t i = 0; i < length; i++)
        values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return memory_check(subject, 2 * length + values * BYTES_PER_VALUE, 1, error);
}
