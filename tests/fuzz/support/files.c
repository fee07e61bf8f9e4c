#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

void read_file(struct loom_bytes *bytes, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    char piece[4096];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
        loom_bytes_append(bytes, piece, size);
    fclose(file);
}

static int remove_one(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    return remove(path);
}

void remove_files(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void remove_scratch(void)
{
    remove_files("");
}

/* In memory if it can be, since some harnesses write files for every input. */
const char *scratch_folder(void)
{
    static char folder[32];
    if (!folder[0]) {
        snprintf(folder, sizeof folder, "%s/fuzz-XXXXXX",
                 access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
        REQUIRE(mkdtemp(folder));
        atexit(remove_scratch);
    }
    return folder;
}

static void make_folders(char *path)
{
    for (char *slash = path + strlen(scratch_folder()); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

void write_file(const char *name, const void *data, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    int fd = creat(path, 0600);
    if (fd < 0) {
        make_folders(path);
        fd = creat(path, 0600);
    }
    REQUIRE(fd >= 0 && (!size || write(fd, data, size) == (ssize_t)size));
    close(fd);
}
