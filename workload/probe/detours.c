/* Stands in front of the functions by which a thread leaves its frames, unloads code, or forks with
 * no handlers. The first kind are passed on by a jump, with the stack and the arguments as the
 * program left them. */
#include <dlfcn.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include "workload/probe/aside.h"
#include "workload/probe/assembly.h"
#include "workload/probe/binding.h"
#include "workload/probe/cxx_runtime.h"
#include "workload/probe/forks.h"
#include "workload/probe/frames.h"
#include "workload/probe/interruptions.h"
#include "workload/probe/jumps.h"
#include "workload/probe/registry.h"
#include "workload/probe/symbols.h"

/* The numbers are for the assembler. */
#define LONGJMP 0
#define BSD_LONGJMP 1
#define SIGLONGJMP 2
#define CHECKED_LONGJMP 3
#define SETCONTEXT 4
#define SWAPCONTEXT 5
#define DLCLOSE 6
#define FORK 7
#define CLONE 8
#define BEGIN_CATCH 9
#define WRAPPED 10

static const char *const names[BEGIN_CATCH] = {"longjmp",       "_longjmp",   "siglongjmp",
                                               "__longjmp_chk", "setcontext", "swapcontext",
                                               "dlclose",       "_Fork",      "clone"};

struct detour {
    unsigned kind;
    void *const *arguments;
    uintptr_t sp;
    uintptr_t return_address;
};

/* Returns where to go on. */
__attribute__((used)) LOOM_HIDDEN void *loom_detour(unsigned kind, void *const *arguments,
                                                    uintptr_t sp, uintptr_t return_address);

#define TEXT(number) #number

/* clang-format off */
#if defined(__x86_64__)
#define DETOUR(name, kind) LOOM_FUNCTION(name, \
    "sub $24, %rsp\n" \
    ".cfi_adjust_cfa_offset 24\n" \
    "mov %rdi, (%rsp)\n" \
    "mov %rsi, 8(%rsp)\n" \
    "mov $(" TEXT(kind) "), %edi\n" \
    "mov %rsp, %rsi\n" \
    "lea 32(%rsp), %rdx\n" \
    "mov 24(%rsp), %rcx\n" \
    "call loom_detour\n" \
    "mov (%rsp), %rdi\n" \
    "mov 8(%rsp), %rsi\n" \
    "add $24, %rsp\n" \
    ".cfi_adjust_cfa_offset -24\n" \
    "jmp *%rax\n")
#else
#define DETOUR(name, kind) LOOM_FUNCTION(name, \
    "stp x29, x30, [sp, -32]!\n" \
    ".cfi_def_cfa_offset 32\n" \
    ".cfi_offset x29, -32\n" \
    ".cfi_offset x30, -24\n" \
    "mov x29, sp\n" \
    "stp x0, x1, [sp, 16]\n" \
    "mov w0, (" TEXT(kind) ")\n" \
    "add x1, sp, 16\n" \
    "add x2, sp, 32\n" \
    "mov x3, x30\n" \
    "bl loom_detour\n" \
    "mov x16, x0\n" \
    "ldp x0, x1, [sp, 16]\n" \
    "ldp x29, x30, [sp], 32\n" \
    ".cfi_def_cfa_offset 0\n" \
    ".cfi_restore x29\n" \
    ".cfi_restore x30\n" \
    "br x16\n")
#endif
/* clang-format on */

/* The C library comes before a library that Python has loaded. So `perfloom config --libs` has the
 * linker call the second of these instead. */
#define DETOURS(name, kind) __asm__(DETOUR(name, kind) DETOUR("__wrap_" name, kind + WRAPPED))

DETOURS("longjmp", LONGJMP);
DETOURS("_longjmp", BSD_LONGJMP);
DETOURS("siglongjmp", SIGLONGJMP);
DETOURS("__longjmp_chk", CHECKED_LONGJMP);
DETOURS("setcontext", SETCONTEXT);
DETOURS("swapcontext", SWAPCONTEXT);
__asm__(DETOUR("__cxa_begin_catch", BEGIN_CATCH));

/* By kind: where a call would have gone without us. */
static _Atomic(void *) originals[2 * WRAPPED];
static atomic_bool is_in_front;
static atomic_bool has_fork;
static atomic_uintptr_t pointer_guard;

/* glibc hides the stack pointer in a jmp_buf by an exclusive or, and on x86 by a rotation too. */
static uintptr_t guarded_sp(const struct __jmp_buf_tag *place)
{
#if defined(__x86_64__)
    uintptr_t word = (uintptr_t)place->__jmpbuf[6];
    return word >> 17 | word << 47;
#else
    return place->__jmpbuf[13];
#endif
}

__attribute__((noinline)) static uintptr_t sp_of_caller(void)
{
    __asm__ volatile("");
    return LOOM_CALLERS_SP();
}

__attribute__((noinline)) static uintptr_t find_pointer_guard(void)
{
    jmp_buf place;
    (void)_setjmp(place);
    return guarded_sp(place) ^ sp_of_caller();
}

static bool is_ours(const void *function)
{
    struct loom_object own;
    struct loom_object other;
    return loom_object_find((uintptr_t)is_ours, &own) &&
           loom_object_find((uintptr_t)function, &other) && own.base == other.base;
}

/* Early, since dlsym() is nothing for a signal handler. */
__attribute__((constructor)) static void find_originals(void)
{
    loom_bind_to_libc();
    pointer_guard = find_pointer_guard();
    is_in_front = is_ours(dlsym(RTLD_DEFAULT, names[SETCONTEXT]));
    for (size_t kind = 0; kind < LOOM_COUNT(names); kind++) {
        void *next = dlsym(RTLD_NEXT, names[kind]);
        originals[kind + WRAPPED] = dlsym(RTLD_DEFAULT, names[kind]);
        /* There is no next one if the C library comes before us. */
        originals[kind] = next ? next : originals[kind + WRAPPED];
    }
    has_fork = !is_ours(originals[FORK]);
}

static void *original(unsigned kind)
{
    if (!originals[kind])
        find_originals();
    return originals[kind];
}

static void follow(void *argument)
{
    const struct detour *detour = argument;
    struct loom_marker *marker = loom_own_marker();
    const ucontext_t *context = detour->arguments[detour->kind == SWAPCONTEXT];
    uintptr_t to = detour->kind < SETCONTEXT    ? guarded_sp(detour->arguments[0]) ^ pointer_guard
                   : detour->kind == SETCONTEXT ? loom_context_sp(context)
                                                : 0;
    if (!loom_marker_hold(marker) && !(to && loom_take_over(marker, detour->sp, to)))
        return;
    loom_catch_up(marker);
    if (detour->kind == BEGIN_CATCH)
        loom_follow_catch(marker, detour->arguments[0], detour->sp, detour->return_address);
    else if (detour->kind < SETCONTEXT)
        loom_follow_jump(marker, detour->sp, to);
    else
        loom_follow_context(marker, detour->sp, context, detour->kind == SWAPCONTEXT);
    loom_marker_release(marker);
}

void *loom_detour(unsigned kind, void *const *arguments, uintptr_t sp, uintptr_t return_address)
{
    void *next = kind == BEGIN_CATCH ? loom_find_begin_catch(return_address) : original(kind);
    const struct loom_marker *marker = loom_own_marker();
    /* A wrapped call is about to come by again. */
    if (marker && !(kind >= WRAPPED && is_in_front) &&
        (marker->is_busy || loom_shadow_stack_native(marker) || loom_has_parked() ||
         kind % WRAPPED == SWAPCONTEXT)) {
        struct loom_effort effort = loom_effort_begin();
        loom_aside(follow, &(struct detour){kind % WRAPPED, arguments, sp, return_address});
        loom_effort_end(effort);
    }
    return next;
}

LOOM_EXPORT int dlclose(void *handle)
{
    int (*unload)(void *) = (int (*)(void *))original(DLCLOSE);
    loom_unloading_begin();
    int status = unload(handle);
    loom_unloading_end();
    return status;
}

/* glibc has it from 2.34 on. A signal handler may call it in the middle of a mark. */
LOOM_EXPORT pid_t _Fork(void)
{
    pid_t (*next)(void) = (pid_t(*)(void))original(FORK);
    if (!has_fork)
        return fork();
    pid_t pid = next();
    if (pid == 0)
        loom_after_unprepared_fork();
    return pid;
}

struct start {
    int (*function)(void *argument);
    void *argument;
};

static int start_clone(void *argument)
{
    const struct start *start = argument;
    loom_after_fork_in_child();
    return start->function(start->argument);
}

/* The child opens its files at once, before it may change its user or its root.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
LOOM_EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    __typeof__(clone) *next = (__typeof__(clone) *)original(CLONE);
    va_list rest;
    va_start(rest, argument);
    void *parent_tid = va_arg(rest, void *);
    void *storage = va_arg(rest, void *);
    void *child_tid = va_arg(rest, void *);
    va_end(rest);
    if (!function || flags & (CLONE_VM | CLONE_FILES | CLONE_SETTLS) || !loom_registry_is_at_rest())
        return next(function, stack, flags, argument, parent_tid, storage, child_tid);
    loom_before_fork();
    int pid = next(start_clone, stack, flags, &(struct start){function, argument}, parent_tid,
                   storage, child_tid);
    loom_after_fork_in_parent();
    return pid;
}
