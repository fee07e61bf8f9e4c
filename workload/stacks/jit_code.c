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

struct loom_jit_code {
    int pid;
    uint64_t born_ns;
    unsigned users;
    struct loom_jit_code *parent;
    unsigned ancestors;
    bool has_ended;
    uint64_t round;
    struct loom_jit_map *map;
    struct loom_map unnamed; /* code addresses, by address */
};

struct loom_jit_code *loom_jit_code_new(int pid, uint64_t born_ns, struct loom_jit_code *parent)
{
    struct loom_jit_code *jit = malloc(sizeof *jit);
    if (!jit)
        return NULL;
    *jit = (struct loom_jit_code){pid, born_ns, 1};
    if (parent && parent->ancestors < MOST_ANCESTORS) {
        jit->parent = parent;
        jit->ancestors = parent->ancestors + 1;
        parent->users++;
    }
    return jit;
}

/* Anybody can put a file into /tmp. */
static int open_if_own(const struct loom_jit_code *jit, const char *path, uid_t owner)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) ||
                    (file.st_uid != owner && file.st_uid != geteuid() && file.st_uid != 0) ||
                    (uint64_t)(file.st_mtime + 2) * LOOM_SECOND < jit->born_ns))
        loom_close(&fd);
    return fd;
}

/* In a container, the process has another /tmp and knows itself by another pid. */
static int open_map(const struct loom_jit_code *jit, char path[64])
{
    char status[4096];
    loom_read_text(AT_FDCWD, status, sizeof status, "/proc/%d/status", jit->pid);
    const char *user = strstr(status, "\nUid:");
    uid_t owner = user ? (uid_t)strtoul(user + strlen("\nUid:"), NULL, 10) : 0;
    char *pids = strstr(status, "\nNSpid:");
    if (pids) {
        *strchrnul(pids + 1, '\n') = '\0';
        const char *last = strrchr(pids, '\t');
        snprintf(path, 64, "/proc/%d/root/tmp/perf-%.10s.map",
                 loom_living_thread(jit->pid, jit->pid), last ? last + 1 : "");
        int fd = open_if_own(jit, path, owner);
        if (fd >= 0)
            return fd;
    }
    snprintf(path, 64, "/tmp/perf-%d.map", jit->pid);
    return open_if_own(jit, path, owner);
}

static void update(struct loom_jit_code *jit)
{
    char path[64];
    int fd = jit->map || jit->has_ended ? -1 : open_map(jit, path);
    if (fd >= 0)
        jit->map = loom_jit_map_open(fd);
    if (jit->map)
        loom_jit_map_update(jit->map);
}

static struct loom_jit_symbol *find(const struct loom_jit_shared *jit_shared,
                                    struct loom_jit_code *jit, uint64_t address)
{
    struct loom_jit_symbol *symbol = NULL;
    for (; jit && !symbol; jit = jit->parent) {
        if (jit->round != jit_shared->round)
            update(jit);
        jit->round = jit_shared->round;
        symbol = jit->map ? loom_jit_map_find(jit->map, address) : NULL;
    }
    return symbol;
}

static struct loom_code_address *address_in(struct loom_map *code_addresses, uint64_t key,
                                            const char *name)
{
    struct loom_code_address *code_address = loom_map_get_pointer(code_addresses, key);
    if (code_address)
        return code_address;
    code_address = malloc(sizeof *code_address);
    if (!code_address || !loom_map_set_pointer(code_addresses, key, code_address)) {
        free(code_address);
        return NULL;
    }
    char *copy = name ? strdup(name) : NULL;
    bool is_python = copy && loom_after_prefix(copy, LOOM_PYTHON_PREFIX);
    *code_address =
        (struct loom_code_address){is_python ? LOOM_CODE_PYTHON : LOOM_CODE_JIT, .name = copy};
    return code_address;
}

static struct loom_code_address *named(struct loom_jit_shared *jit_shared,
                                       struct loom_jit_symbol *symbol)
{
    if (!symbol->user)
        symbol->user =
            address_in(&jit_shared->code_addresses, loom_hash_text(1, symbol->name), symbol->name);
    const struct loom_code_address *code_address = symbol->user;
    jit_shared->has_python |= code_address && code_address->code == LOOM_CODE_PYTHON;
    return symbol->user;
}

struct loom_code_address *loom_jit_code_at(struct loom_jit_shared *jit_shared,
                                           struct loom_jit_code *jit, uint64_t address)
{
    struct loom_jit_symbol *symbol = find(jit_shared, jit, address);
    if (symbol)
        return named(jit_shared, symbol);
    if (jit->unnamed.count >= MOST_UNNAMED && loom_map_get(&jit->unnamed, address) == LOOM_ABSENT)
        return address_in(&jit_shared->code_addresses, 0, NULL);
    return address_in(&jit->unnamed, address, NULL);
}

static void release(struct loom_jit_code *jit)
{
    while (jit && --jit->users == 0) {
        struct loom_jit_code *parent = jit->parent;
        loom_jit_map_free(jit->map);
        free(jit);
        jit = parent;
    }
}

void loom_jit_code_exec(struct loom_jit_code *jit)
{
    release(jit->parent);
    jit->parent = NULL;
    jit->ancestors = 0;
}

static void remove_python_map(const struct loom_jit_code *jit)
{
    char path[64];
    char start[64] = "";
    int fd = open_map(jit, path);
    if (fd >= 0 && read(fd, start, sizeof start - 1) >= 0 &&
        (!start[0] || strstr(start, " " LOOM_PYTHON_PREFIX)))
        unlink(path);
    loom_close(&fd);
}

void loom_jit_code_end(struct loom_jit_shared *jit_shared, struct loom_jit_code *jit,
                       bool has_exited)
{
    if (!jit)
        return;
    jit_shared->round++;
    if (jit->users > 1)
        update(jit);
    LOOM_EACH_ENTRY(entry, jit->unnamed) {
        struct loom_jit_symbol *symbol = find(jit_shared, jit, entry->key);
        loom_symbolizer_settle(jit_shared->symbolizer, loom_map_entry_pointer(entry),
                               symbol ? named(jit_shared, symbol) : NULL);
    }
    loom_map_free(&jit->unnamed);
    if (has_exited && jit_shared->removes_python_maps)
        remove_python_map(jit);
    jit->has_ended = true;
    release(jit);
}
