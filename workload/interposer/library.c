#include "workload/interposer/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#define OUR_FAILURE 125

/* Every MPI has it, and we don't. */
static const char landmark[] = "PMPI_Get_version";

void *loom_mpi_find_next(const char *name)
{
    int saved = errno;
    void *function = dlsym(RTLD_NEXT, name);
    if (!function) {
        fprintf(stderr,
                "perfloom: The program's MPI library has no %s, though mpi.h has. Set MPICC to the "
                "mpicc of that library.\n",
                name);
        exit(OUR_FAILURE);
    }
    errno = saved;
    return function;
}

/* In a loaded file, or in what that depends on. */
static void *find_landmark(const char *file)
{
    void *handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    void *address = handle ? dlsym(handle, landmark) : NULL;
    if (handle)
        dlclose(handle);
    return address;
}

static const char *file_of(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fname : "an unknown library";
}

void loom_mpi_require_own_library(void)
{
    int saved = errno;
    void *own = find_landmark(file_of(landmark));
    void *program = dlopen(NULL, RTLD_LAZY);
    struct link_map *file = NULL;
    if (own && program)
        dlinfo(program, RTLD_DI_LINKMAP, &file);
    /* Each file is asked, since Python loads its modules' libraries out of the global scope. */
    for (; file; file = file->l_next) {
        void *other = file->l_name[0] ? find_landmark(file->l_name) : NULL;
        if (other && other != own) {
            fprintf(stderr,
                    "perfloom: The program uses %s, but --mpi was prepared for %s. Name the "
                    "compiler of the program's MPI, as in: MPICC=/path/to/mpicc perfloom record "
                    "--mpi ...\n",
                    file_of(other), file_of(own));
            exit(OUR_FAILURE);
        }
    }
    if (program)
        dlclose(program);
    /* The program must not find our failed look-ups there. */
    dlerror();
    errno = saved;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, visibility("default"))) void __msan_scoped_disable_interceptor_checks(void);

/* We bring MPI's libraries into programs that never asked for them. Their destructors come next,
 * and MemorySanitizer, which has not seen them write, would end the program for what they read. */
__attribute__((destructor)) static void excuse_destructors(void)
{
    if (__msan_scoped_disable_interceptor_checks)
        __msan_scoped_disable_interceptor_checks();
}
