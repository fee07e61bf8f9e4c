#include "workload/probe/binding.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload/probe/objects.h"

/* A build with a sanitizer is there to be checked. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WANTS_CHECKS true
#else
#define WANTS_CHECKS false
#endif

/* One that is linked statically may export no name of its own. But each that checks more than
 * malloc() takes over strpbrk(), which hardly anything else does. */
static bool has_sanitizer(void)
{
    struct loom_object libc;
    struct loom_object provider;
    return loom_object_find((uintptr_t)gnu_get_libc_version, &libc) &&
           loom_object_find((uintptr_t)strpbrk, &provider) && provider.base != libc.base;
}

/* As the loader does it, for the part that it has made read-only after relocating. */
static bool protect(const struct loom_object *object, int protection)
{
    const Elf64_Phdr *segment = loom_object_segment(object, PT_GNU_RELRO);
    if (!segment)
        return true;
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t start = segment->p_vaddr / page * page;
    uintptr_t end = (segment->p_vaddr + segment->p_memsz) / page * page;
    return mprotect(loom_object_at(object, start), end - start, protection) == 0;
}

static bool is_programs(const struct loom_import *import)
{
    struct loom_object provider;
    return import->is_function && loom_object_find((uintptr_t)*import->slot, &provider) &&
           !provider.name[0];
}

/* The second library had functions of its own until glibc 2.34. */
static void bind_import(const struct loom_object *own, const struct loom_import *import)
{
    static const char *const libraries[] = {LIBC_SO, LIBPTHREAD_SO};
    for (size_t i = 0; i < (__GLIBC_PREREQ(2, 34) ? 1 : 2); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        void *function = library ? dlsym(library, import->name) : NULL;
        if (function && protect(own, PROT_READ | PROT_WRITE)) {
            *import->slot = function;
            protect(own, PROT_READ);
        }
    }
    /* The program must not find our failures there. */
    dlerror();
}

void loom_bind_to_libc(void)
{
    static atomic_bool is_done;
    struct loom_object own;
    struct loom_import import;
    if (WANTS_CHECKS || atomic_load(&is_done) || atomic_exchange(&is_done, true) ||
        !loom_object_find((uintptr_t)loom_bind_to_libc, &own) || !own.name[0])
        return;
    bool takes_all = has_sanitizer();
    for (size_t index = 0; loom_object_import(&own, index, &import); index++)
        if (takes_all ? import.is_function : is_programs(&import))
            bind_import(&own, &import);
}
