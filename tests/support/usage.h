/* What this process holds. */
#ifndef USAGE_H
#define USAGE_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves out named files and folders, which a driver's shader cache opens on a thread of its own. */
static inline int count_fds(void)
{
    int count = 0;
    DIR *listing = opendir("/proc/self/fd");
    struct stat about;
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += fstatat(dirfd(listing), entry->d_name, &about, 0) == 0 && !S_ISDIR(about.st_mode) &&
                 (!S_ISREG(about.st_mode) || !about.st_nlink);
    if (listing)
        closedir(listing);
    return count;
}

static inline long resident_bytes(void)
{
    char text[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(text, sizeof text, file))
        abort();
    fclose(file);
    strtol(text, &rest, 10);
    return strtol(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

#endif
