#include "workload/base/files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((format(printf, 3, 0))) static int open_path(int folder, int flags,
                                                           const char *format, va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return -ENAMETOOLONG;
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | flags);
    return fd < 0 ? -errno : fd;
}

int loom_read_text(int folder, char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int fd = open_path(folder, 0, format, arguments);
    va_end(arguments);
    text[0] = '\0';
    if (fd < 0)
        return fd;

    /* The kernel's lists come a page at a time. */
    size_t length = 0;
    ssize_t got = 0;
    while (length < size - 1 && (got = read(fd, text + length, size - 1 - length)) > 0)
        length += (size_t)got;
    int status = got < 0 ? -errno : 0;
    close(fd);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[status == 0 ? length : 0] = '\0';
    return status;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

int loom_read_folder(int folder, struct loom_list *names, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int fd = open_path(folder, O_DIRECTORY, format, arguments);
    va_end(arguments);
    if (fd < 0)
        return fd;

    /* A DIR would come from the program's malloc(), which the probe must not call. */
    _Alignas(struct dirent64) char entries[4096];
    int status = 0;
    for (long size;
         status == 0 && (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;)
        for (long at = 0; status == 0 && at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] != '.' && !loom_strings_add(names, entry->d_name, NAME_MAX))
                status = -ENOMEM;
            at += entry->d_reclen;
        }
    close(fd);
    if (names->count)
        qsort(names->items, names->count, sizeof(char *), compare_names);
    return status;
}

void loom_close_all_but(const int *kept, size_t count)
{
    struct loom_list names = {0};
    loom_read_folder(AT_FDCWD, &names, "/proc/self/fd");
    LOOM_EACH(char *, name, names) {
        int fd = (int)strtol(*name, NULL, 10);
        bool is_kept = fd <= STDERR_FILENO;
        for (size_t i = 0; i < count; i++)
            is_kept |= fd == kept[i];
        if (!is_kept)
            close(fd);
    }
    loom_strings_free(&names);
}

void loom_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int loom_move_high(int *fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int moved = fcntl(*fd, F_DUPFD_CLOEXEC, limit.rlim_cur < 1024 ? (int)limit.rlim_cur / 2 : 512);
    if (moved < 0)
        return -errno;
    close(*fd);
    *fd = moved;
    return 0;
}

bool loom_is_same_file(int fd, const struct stat *identity)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_dev == identity->st_dev &&
           file.st_ino == identity->st_ino;
}

void loom_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
