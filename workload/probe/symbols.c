#include "workload/probe/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/probe/elf_image.h"
#include "workload/probe/mappings.h"
#include "workload/probe/spare.h"
#include "workload/probe/thread.h"

/* One version of a file, and its functions. Once it is in the list, only its atomic members change,
 * and so it needs no lock. */
struct module {
    struct module *next;
    struct stat identity;
    char *path;
    struct loom_elf_image image;
    uint64_t fingerprint;
    atomic_uintptr_t base;    /* where it was last found loaded */
    _Atomic uint64_t receipt; /* of that place and the epoch */
};

atomic_uint loom_library_epoch;
static _Atomic(struct module *) modules;
static atomic_uint unloadings;
static LOOM_THREAD_LOCAL unsigned own_unloadings;

void loom_unloading_begin(void)
{
    own_unloadings++;
    unloadings++;
    loom_library_epoch++;
}

void loom_unloading_end(void)
{
    loom_library_epoch++;
    unloadings--;
    own_unloadings--;
}

bool loom_libraries_are_settled(void)
{
    return unloadings == own_unloadings;
}

void loom_unloading_forget_others(void)
{
    unloadings = own_unloadings;
}

static uint64_t blend_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; bytes && i < size; i++)
        hash = loom_blend(hash, ((const uint8_t *)bytes)[i]);
    return hash;
}

/* Of the segments' headers and of the notes, which have the build id: in the file of `module`, or
 * without one in memory. */
static uint64_t fingerprint_of(const struct loom_object *object, const struct module *module)
{
    size_t size = object->segment_count * sizeof *object->segments;
    const Elf64_Ehdr *head = module ? loom_elf_part(&module->image, 0, sizeof *head) : NULL;
    uint64_t hash = blend_bytes(
        0, head ? loom_elf_part(&module->image, head->e_phoff, size) : object->segments, size);
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *note = &object->segments[i];
        if (note->p_type == PT_NOTE && note->p_vaddr)
            hash =
                blend_bytes(hash,
                            module ? loom_elf_part(&module->image, note->p_offset, note->p_filesz)
                                   : loom_object_at(object, note->p_vaddr),
                            note->p_filesz);
    }
    return hash;
}

/* A file that is written anew may keep its inode. */
static bool is_same_version(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino &&
           left->st_size == right->st_size && left->st_ctim.tv_sec == right->st_ctim.tv_sec &&
           left->st_ctim.tv_nsec == right->st_ctim.tv_nsec;
}

/* NULL unless the file is what was loaded. Two threads may both read it, which does no harm. */
static struct module *read_module(int file, const char *path, const struct loom_object *object)
{
    uint64_t fingerprint = fingerprint_of(object, NULL);
    struct module found = {atomic_load(&modules), .fingerprint = fingerprint};
    if (fstat(file, &found.identity) < 0)
        return NULL;
    for (struct module *known = found.next; known; known = known->next)
        if (is_same_version(&known->identity, &found.identity) && known->fingerprint == fingerprint)
            return known;
    size_t size = (size_t)found.identity.st_size;
    void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (image == MAP_FAILED)
        return NULL;
    found.image = (struct loom_elf_image){image, size};
    char resolved[PATH_MAX];
    struct module *module =
        fingerprint_of(object, &found) == fingerprint ? malloc(sizeof *module) : NULL;
    if (!module || !(found.path = strdup(realpath(path, resolved) ? resolved : path))) {
        free(module);
        munmap(image, size);
        return NULL;
    }
    *module = found;
    loom_elf_read(&module->image);
    while (!atomic_compare_exchange_weak(&modules, &module->next, module)) {}
    return module;
}

static struct module *open_module(const char *path, const struct loom_object *object)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct module *module = read_module(file, path, object);
    loom_close(&file);
    return module;
}

static const char *path_of(const struct loom_object *object)
{
    return object->name[0] ? object->name : "/proc/thread-self/exe";
}

/* The loader's path misleads after a change of folder. If the file has been replaced or removed,
 * we may still have it from before. */
static struct module *identify(const struct loom_object *object)
{
    struct loom_own_mapping mapping;
    struct module *module = path_of(object)[0] == '/' ? open_module(path_of(object), object) : NULL;
    if (!module && loom_own_mapping_find((uintptr_t)object->segments, &mapping))
        module = open_module(mapping.path, object);
    uint64_t fingerprint = fingerprint_of(object, NULL);
    for (struct module *known = atomic_load(&modules); known && !module; known = known->next)
        if (known->base == object->base && known->fingerprint == fingerprint &&
            fingerprint_of(object, known) == fingerprint)
            module = known;
    return module ? module : open_module(path_of(object), object);
}

struct search {
    const struct loom_object *object;
    struct module *module;
};

static void search_for(void *argument)
{
    struct search *search = argument;
    search->module = identify(search->object);
}

static const struct module *find_module(const struct loom_object *object)
{
    uint64_t receipt =
        loom_blend(object->base, object->name[0] ? loom_library_epoch : UINT64_MAX - 1);
    for (struct module *known = atomic_load(&modules); known; known = known->next)
        if (known->receipt == receipt)
            return known;
    bool will_hold = !unloadings || !object->name[0];
    struct search search = {object, identify(object)};
    if (!search.module && !loom_has_descriptors())
        loom_work_with_spare_descriptors(search_for, &search);
    struct module *module = search.module;
    if (module)
        module->base = object->base;
    if (module && will_hold)
        module->receipt = receipt;
    return module;
}

bool loom_is_by_clang(const struct loom_object *object)
{
    const struct module *module = find_module(object);
    return module && module->image.is_by_clang;
}

/* libiberty's, which allocates nothing. A build without stacks has no libiberty. */
__attribute__((weak, visibility("hidden"))) int
cplus_demangle_v3_callback(const char *name, int options,
                           void (*put)(const char *text, size_t size, void *context),
                           void *context);

#define WITH_PARAMETERS 1

static void append(const char *text, size_t size, void *context)
{
    struct loom_symbol *symbol = context;
    size_t length = strlen(symbol->name);
    snprintf(symbol->name + length, sizeof symbol->name - length, "%.*s", (int)size, text);
}

static bool find_demangler(const struct loom_object *object, void *function)
{
    *(void **)function = loom_object_export(object, "__cxa_demangle");
    return *(void **)function != NULL;
}

/* With the C++ library, which a program that has such names has nearly always loaded. */
static bool demangle_with_runtime(struct loom_symbol *symbol, const char *name)
{
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    loom_objects_visit(find_demangler, &demangle);
    if (!demangle && dlopen("libstdc++.so.6", RTLD_LAZY))
        loom_objects_visit(find_demangler, &demangle);
    char *plain = demangle ? demangle(name, NULL, NULL, &(int){0}) : NULL;
    bool is_done = plain != NULL;
    if (is_done)
        append(plain, strlen(plain), symbol);
    free(plain);
    return is_done;
}

static void put_demangled(struct loom_symbol *symbol, const char *name)
{
    symbol->name[0] = '\0';
    bool is_done = name[0] == '_' && name[1] == 'Z' &&
                   (cplus_demangle_v3_callback
                        ? cplus_demangle_v3_callback(name, WITH_PARAMETERS, append, symbol)
                        : demangle_with_runtime(symbol, name));
    if (!is_done)
        snprintf(symbol->name, sizeof symbol->name, "%s", name);
}

void loom_symbol_find(uintptr_t function, struct loom_symbol *symbol)
{
    struct loom_object object;
    symbol->file[0] = '\0';
    snprintf(symbol->name, sizeof symbol->name, "%#zx", (size_t)function);
    if (!loom_object_find(function, &object))
        return;

    const struct module *module = find_module(&object);
    if (module || !realpath(path_of(&object), symbol->file))
        snprintf(symbol->file, sizeof symbol->file, "%s", module ? module->path : path_of(&object));
    size_t address = function - object.base;
    size_t offset = module ? loom_map_get(&module->image.names, address) : LOOM_ABSENT;
    const char *name = module && offset != LOOM_ABSENT ? module->image.bytes + offset
                                                       : loom_object_export_name(&object, function);
    if (name)
        put_demangled(symbol, name);
    else
        snprintf(symbol->name, sizeof symbol->name, "%.255s+%#zx", basename(symbol->file), address);
}
