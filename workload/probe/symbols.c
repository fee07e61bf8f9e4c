#include "workload/probe/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/map.h"

/* A file's functions. Once it is in the list it never changes, and so needs no lock. */
struct module {
    struct module *next;
    struct stat identity;
    const char *image;
    struct loom_map names; /* from an address in the file to the offset of a name in the image */
};

static _Atomic(struct module *) modules;

static const void *part_of(const struct module *module, uint64_t offset, uint64_t size)
{
    uint64_t whole = (uint64_t)module->identity.st_size;
    return offset <= whole && size <= whole - offset ? module->image + offset : NULL;
}

static void read_table(struct module *module, const Elf64_Shdr *table, const Elf64_Shdr *texts)
{
    const Elf64_Sym *symbols = part_of(module, table->sh_offset, table->sh_size);
    const char *names = part_of(module, texts->sh_offset, texts->sh_size);
    if (!symbols || table->sh_offset % 8 || !names || !texts->sh_size || names[texts->sh_size - 1])
        return;
    for (const Elf64_Sym *at = symbols; at < symbols + table->sh_size / sizeof *at; at++)
        if (ELF64_ST_TYPE(at->st_info) == STT_FUNC && at->st_shndx && at->st_name < texts->sh_size)
            loom_map_set(&module->names, at->st_value, texts->sh_offset + at->st_name);
}

static void read_tables(struct module *module)
{
    const Elf64_Ehdr *head = part_of(module, 0, sizeof *head);
    const Elf64_Shdr *sections =
        head && head->e_shoff % 8 == 0
            ? part_of(module, head->e_shoff, head->e_shnum * sizeof *sections)
            : NULL;
    for (size_t i = 0; sections && i < head->e_shnum; i++)
        if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
            sections[i].sh_link < head->e_shnum)
            read_table(module, &sections[i], &sections[sections[i].sh_link]);
}

/* Two threads may both read one file, which does no harm. */
static const struct module *find_module(int file)
{
    struct stat identity;
    if (fstat(file, &identity) < 0)
        return NULL;
    for (const struct module *known = atomic_load(&modules); known; known = known->next)
        if (known->identity.st_dev == identity.st_dev && known->identity.st_ino == identity.st_ino)
            return known;
    struct module *module = calloc(1, sizeof *module);
    void *image = mmap(NULL, (size_t)identity.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (!module || image == MAP_FAILED) {
        free(module);
        return NULL;
    }
    *module = (struct module){atomic_load(&modules), identity, image};
    read_tables(module);
    while (!atomic_compare_exchange_weak(&modules, &module->next, module)) {}
    return module;
}

/* With the C++ library, which a program that has such names has nearly always loaded. */
static void put_demangled(struct loom_symbol *symbol, const char *name)
{
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    void *library = name[0] == '_' && name[1] == 'Z' ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    if (library)
        *(void **)&demangle = dlsym(library, "__cxa_demangle");
    char *plain = demangle ? demangle(name, NULL, NULL, &(int){0}) : NULL;
    snprintf(symbol->name, sizeof symbol->name, "%s", plain ? plain : name);
    free(plain);
}

void loom_symbol_find(void *function, struct loom_symbol *symbol)
{
    Dl_info found;
    struct link_map *object;
    symbol->file[0] = '\0';
    snprintf(symbol->name, sizeof symbol->name, "%p", function);
    if (!dladdr1(function, &found, (void **)&object, RTLD_DL_LINKMAP))
        return;

    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    const char *path = object->l_name[0] ? object->l_name : "/proc/self/exe";
    if (!realpath(path, symbol->file))
        snprintf(symbol->file, sizeof symbol->file, "%s", path);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    const struct module *module = find_module(file);
    loom_close(&file);
    size_t address = (uintptr_t)function - object->l_addr;
    size_t offset = module ? loom_map_get(&module->names, address) : LOOM_ABSENT;
    if (module && offset != LOOM_ABSENT)
        put_demangled(symbol, module->image + offset);
    else if (found.dli_saddr == function)
        put_demangled(symbol, found.dli_sname);
    else
        snprintf(symbol->name, sizeof symbol->name, "%.255s+%#zx", basename(symbol->file), address);
    pthread_setcancelstate(state, NULL);
}
