/* Each rank makes a file. The verdict is one name, which only its first maker gets, even on NFS: a
 * folder if rank 0 has seen everyone's file, and a file if any rank has run out of patience. */
#include "workload/interposer/meeting.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/clock.h"

/* As LOOM_PRESENT_PREFIX: a recording with any other name in it is never removed. */
#define PRESENT "present-"
#define VERDICT PRESENT "all"

static bool make_file(int folder, const char *name)
{
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 && close(file) == 0;
}

static bool are_all_present(const char *path, int size)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += strncmp(entry->d_name, PRESENT, strlen(PRESENT)) == 0 &&
                 strcmp(entry->d_name, VERDICT) != 0 &&
                 strtol(entry->d_name + strlen(PRESENT), NULL, 10) < size;
    closedir(folder);
    return count == size;
}

/* 0 while there is none. Opening the folder makes NFS forget that the name was absent. */
static mode_t read_verdict(const char *path)
{
    struct stat status;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return 0;
    bool is_found = fstatat(folder, VERDICT, &status, 0) == 0;
    close(folder);
    return is_found ? status.st_mode : 0;
}

static mode_t await_verdict(int folder, const char *path, int rank, int size)
{
    /* Ranks leave MPI_Init at about the same time, and a file server takes them one by one. */
    uint64_t deadline = loom_now() + LOOM_SECOND + (uint64_t)size * LOOM_MILLISECOND;
    mode_t verdict;
    for (long nap = 100000; !(verdict = read_verdict(path)) && loom_now() < deadline;) {
        if (rank == 0 && are_all_present(path, size) && mkdirat(folder, VERDICT, 0700) == 0)
            return S_IFDIR;
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        nap += nap < 100000000 ? nap / 2 : 0;
    }
    return verdict;
}

bool loom_meeting_is_complete(const char *path, int rank, int size)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    char name[32];
    snprintf(name, sizeof name, PRESENT "%d", rank);
    mode_t verdict = make_file(folder, name) ? await_verdict(folder, path, rank, size) : 0;
    if (!verdict && !make_file(folder, VERDICT))
        verdict = read_verdict(path);
    unlinkat(folder, name, 0);
    close(folder);
    return S_ISDIR(verdict);
}

void loom_meeting_clear(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        unlinkat(folder, VERDICT, AT_REMOVEDIR);
        close(folder);
    }
}
