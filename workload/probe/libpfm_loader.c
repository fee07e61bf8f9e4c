/* Loads libpfm4 when an event first needs it. As a dependency it would be in every process under
 * `record --calls`, and take the place of the copy that a program brings along, as PAPI does. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <perfmon/pfmlib.h>

#include "workload/base/files.h"
#include "workload/base/text.h"
#include "workload/probe/objects.h"

/* From the package's folder. A wheel has its own copy there, with a checksum in the name. */
#define BUNDLE "%.*s/../perfloom.libs/%s"

/* This library is in the package's lib/, or in a platform's folder in that. */
static const char *end_of_package(const char *path)
{
    const char *end = NULL;
    for (const char *at = path; (at = strstr(at, "/lib/")); at++)
        end = at;
    return end;
}

static void *load(void)
{
    struct loom_object own;
    struct loom_list names = {0};
    void *library = NULL;
    const char *slash = loom_object_find((uintptr_t)load, &own) ? end_of_package(own.name) : NULL;
    int length = slash ? (int)(slash - own.name) : 0;
    if (slash)
        loom_read_folder(AT_FDCWD, &names, BUNDLE, length, own.name, "");
    LOOM_EACH(char *, name, names) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, BUNDLE, length, own.name, *name);
        if (!library && loom_after_prefix(*name, "libpfm"))
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    loom_strings_free(&names);
    return library ? library : dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
}

/* The callers hold libpfm4's lock, and call nothing else unless pfm_initialize() has succeeded. */
static void *library;

pfm_err_t pfm_initialize(void)
{
    library = library ? library : load();
    return library ? ((pfm_err_t(*)(void))dlsym(library, "pfm_initialize"))() : PFM_ERR_NOTSUPP;
}

__asm__(".hidden pfm_initialize");

#define PASS_ON(type, name, parameters, ...)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        static __typeof__(name) *function;                                                         \
        function = function ? function : (__typeof__(name) *)dlsym(library, #name);                \
        return function(__VA_ARGS__);                                                              \
    }                                                                                              \
    __asm__(".hidden " #name)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
PASS_ON(const char *, pfm_strerror, (int code), code);
PASS_ON(int, pfm_find_event, (const char *text), text);
PASS_ON(int, pfm_get_event_next, (int index), index);
PASS_ON(pfm_err_t, pfm_get_pmu_info, (pfm_pmu_t pmu, pfm_pmu_info_t *info), pmu, info);
PASS_ON(pfm_err_t, pfm_get_event_info, (int index, pfm_os_t os, pfm_event_info_t *info), index, os,
        info);
PASS_ON(pfm_err_t, pfm_get_event_attr_info,
        (int index, int attribute, pfm_os_t os, pfm_event_attr_info_t *info), index, attribute, os,
        info);
PASS_ON(pfm_err_t, pfm_get_os_event_encoding, (const char *text, int modes, pfm_os_t os, void *out),
        text, modes, os, out);
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
