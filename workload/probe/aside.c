#include "workload/probe/aside.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/probe/assembly.h"
#include "workload/probe/binding.h"
#include "workload/probe/thread.h"

#define STACK_BYTES (512 << 10)
#define GUARD_BYTES (64 << 10)

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

/* An instruction raises these, and kills the program if they are blocked. */
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS))

/* It lies at the top of its stack. There are as many as were ever in use at once. */
struct stack {
    _Alignas(16) struct stack *next;
    atomic_bool is_taken;
};

static _Atomic(struct stack *) stacks;
static LOOM_THREAD_LOCAL bool is_aside;

/* A plain call and return, so a shadow stack has nothing against it. */
LOOM_HIDDEN void loom_call_on(void *argument, void (*work)(void *), struct stack *stack);

#if defined(__x86_64__)
__asm__(".hidden loom_call_on\n" LOOM_FUNCTION("loom_call_on", "push %rbp\n"
                                                               ".cfi_adjust_cfa_offset 8\n"
                                                               ".cfi_offset %rbp, -16\n"
                                                               "mov %rsp, %rbp\n"
                                                               ".cfi_def_cfa_register %rbp\n"
                                                               "mov %rdx, %rsp\n"
                                                               "call *%rsi\n"
                                                               "leave\n"
                                                               ".cfi_def_cfa %rsp, 8\n"
                                                               "ret\n"));
#else
__asm__(".hidden loom_call_on\n" LOOM_FUNCTION("loom_call_on", "stp x29, x30, [sp, -16]!\n"
                                                               "mov x29, sp\n"
                                                               ".cfi_def_cfa x29, 16\n"
                                                               ".cfi_offset x29, -16\n"
                                                               ".cfi_offset x30, -8\n"
                                                               "mov sp, x2\n"
                                                               "blr x1\n"
                                                               "mov sp, x29\n"
                                                               "ldp x29, x30, [sp], 16\n"
                                                               ".cfi_def_cfa sp, 0\n"
                                                               ".cfi_restore x29\n"
                                                               ".cfi_restore x30\n"
                                                               "ret\n"));
#endif

static struct stack *take_stack(void)
{
    struct stack *stack = atomic_load(&stacks);
    while (stack && atomic_exchange(&stack->is_taken, true))
        stack = stack->next;
    if (stack)
        return stack;
    char *memory = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    mprotect(memory, GUARD_BYTES, PROT_NONE);
    stack = (struct stack *)(void *)(memory + STACK_BYTES) - 1;
    *stack = (struct stack){atomic_load(&stacks), true};
    while (!atomic_compare_exchange_weak(&stacks, &stack->next, stack)) {}
    return stack;
}

/* If the thread was on its signal stack, the kernel would now take that for free, and put the next
 * handler's frame over the running one's. So signals wait. */
static void switch_and_call(void (*work)(void *), void *argument)
{
    uint64_t blocked = ~FAULTS;
    uint64_t before = 0;
    int cancel_state;
    loom_bind_to_libc();
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct stack *stack = take_stack();
    is_aside = true;
    if (stack) {
        loom_call_on(argument, work, stack);
        atomic_store(&stack->is_taken, false);
    } else {
        work(argument);
    }
    is_aside = false;
    pthread_setcancelstate(cancel_state, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

void loom_aside(void (*work)(void *argument), void *argument)
{
    int saved = errno;
    if (is_aside)
        work(argument);
    else
        switch_and_call(work, argument);
    errno = saved;
}

bool loom_is_aside(void)
{
    return is_aside;
}
