#include "workload/stacks/jit_code.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/base/text.h"
#include "workload/stacks/symbolizer.h"
#include "workload/symbols/jit.h"

#define MOST_UNNAMED 65536

/* Beyond this many, a fork is taken to have outgrown its ancestors' code. */
#define MOST_ANCESTORS 8

struct loom_compiled {
    int pid;
    uint64_t born_ns;
    unsigned users;
    struct loom_compiled *parent;
    unsigned ancestors;
    bool has_ended;
    uint64_t round;
    struct loom_jit_map *map;
    struct loom_map unnamed; /* spots, by address */
};

struct loom_compiled *loom_compiled_new(int pid, uint64_t born_ns, struct loom_compiled *parent)
{
    struct loom_compiled *compiled = malloc(sizeof *compiled);
    if (!compiled)
        return NULL;
    *compiled = (struct loom_compiled){pid, born_ns, 1};
    if (parent && parent->ancestors < MOST_ANCESTORS) {
        compiled->parent = parent;
        compiled->ancestors = parent->ancestors + 1;
        parent->users++;
    }
    return compiled;
}

/* Anybody can put a file into /tmp. */
static int open_if_own(const struct loom_compiled *compiled, const char *path, uid_t owner)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) ||
                    (file.st_uid != owner && file.st_uid != geteuid() && file.st_uid != 0) ||
                    (uint64_t)(file.st_mtime + 2) * LOOM_SECOND < compiled->born_ns))
        loom_close(&fd);
    return fd;
}

/* In a container, the process has another /tmp and knows itself by another pid. */
static int open_map(const struct loom_compiled *compiled, char path[64])
{
    char status[4096];
    loom_read_text(AT_FDCWD, status, sizeof status, "/proc/%d/status", compiled->pid);
    const char *user = strstr(status, "\nUid:");
    uid_t owner = user ? (uid_t)strtoul(user + strlen("\nUid:"), NULL, 10) : 0;
    char *pids = strstr(status, "\nNSpid:");
    if (pids) {
        *strchrnul(pids + 1, '\n') = '\0';
        const char *last = strrchr(pids, '\t');
        snprintf(path, 64, "/proc/%d/root/tmp/perf-%.10s.map",
                 loom_living_thread(compiled->pid, compiled->pid), last ? last + 1 : "");
        int fd = open_if_own(compiled, path, owner);
        if (fd >= 0)
            return fd;
    }
    snprintf(path, 64, "/tmp/perf-%d.map", compiled->pid);
    return open_if_own(compiled, path, owner);
}

static void update(struct loom_compiled *compiled)
{
    char path[64];
    int fd = compiled->map || compiled->has_ended ? -1 : open_map(compiled, path);
    if (fd >= 0)
        compiled->map = loom_jit_map_open(fd);
    if (compiled->map)
        loom_jit_map_update(compiled->map);
}

static struct loom_jit_symbol *find(const struct loom_compilers *compilers,
                                    struct loom_compiled *compiled, uint64_t address)
{
    struct loom_jit_symbol *symbol = NULL;
    for (; compiled && !symbol; compiled = compiled->parent) {
        if (compiled->round != compilers->round)
            update(compiled);
        compiled->round = compilers->round;
        symbol = compiled->map ? loom_jit_map_find(compiled->map, address) : NULL;
    }
    return symbol;
}

static struct loom_spot *spot_in(struct loom_map *spots, uint64_t key, const char *name)
{
    struct loom_spot *spot = loom_map_get_pointer(spots, key);
    if (spot)
        return spot;
    spot = malloc(sizeof *spot);
    if (!spot || !loom_map_set_pointer(spots, key, spot)) {
        free(spot);
        return NULL;
    }
    char *copy = name ? strdup(name) : NULL;
    bool is_python = copy && loom_after_prefix(copy, LOOM_PYTHON_PREFIX);
    *spot = (struct loom_spot){is_python ? LOOM_CODE_PYTHON : LOOM_CODE_JIT, .name = copy};
    return spot;
}

static struct loom_spot *named(struct loom_compilers *compilers, struct loom_jit_symbol *symbol)
{
    if (!symbol->user)
        symbol->user = spot_in(&compilers->spots, loom_hash_text(1, symbol->name), symbol->name);
    const struct loom_spot *spot = symbol->user;
    compilers->has_python |= spot && spot->code == LOOM_CODE_PYTHON;
    return symbol->user;
}

struct loom_spot *loom_compiled_spot(struct loom_compilers *compilers,
                                     struct loom_compiled *compiled, uint64_t address)
{
    struct loom_jit_symbol *symbol = find(compilers, compiled, address);
    if (symbol)
        return named(compilers, symbol);
    if (compiled->unnamed.count >= MOST_UNNAMED &&
        loom_map_get(&compiled->unnamed, address) == LOOM_ABSENT)
        return spot_in(&compilers->spots, 0, NULL);
    return spot_in(&compiled->unnamed, address, NULL);
}

static void release(struct loom_compiled *compiled)
{
    while (compiled && --compiled->users == 0) {
        struct loom_compiled *parent = compiled->parent;
        loom_jit_map_free(compiled->map);
        free(compiled);
        compiled = parent;
    }
}

void loom_compiled_exec(struct loom_compiled *compiled)
{
    release(compiled->parent);
    compiled->parent = NULL;
    compiled->ancestors = 0;
}

static void remove_python_map(const struct loom_compiled *compiled)
{
    char path[64];
    char start[64] = "";
    int fd = open_map(compiled, path);
    if (fd >= 0 && read(fd, start, sizeof start - 1) >= 0 &&
        (!start[0] || strstr(start, " " LOOM_PYTHON_PREFIX)))
        unlink(path);
    loom_close(&fd);
}

void loom_compiled_end(struct loom_compilers *compilers, struct loom_compiled *compiled,
                       bool has_exited)
{
    if (!compiled)
        return;
    compilers->round++;
    if (compiled->users > 1)
        update(compiled);
    LOOM_EACH_ENTRY(entry, compiled->unnamed) {
        struct loom_jit_symbol *symbol = find(compilers, compiled, entry->key);
        loom_namer_settle(compilers->namer, loom_map_entry_pointer(entry),
                          symbol ? named(compilers, symbol) : NULL);
    }
    loom_map_free(&compiled->unnamed);
    if (has_exited && compilers->removes_python_maps)
        remove_python_map(compiled);
    compiled->has_ended = true;
    release(compiled);
}
