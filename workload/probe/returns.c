#include "workload/probe/returns.h"

#if defined(__x86_64__)

#include <fcntl.h>
#include <stdint.h>
#include <string.h>

#include "workload/base/files.h"

/* A call for each entry of the predictor, none of which returns. */
__asm__(".pushsection .text\n"
        ".globl loom_returns_refill\n"
        ".hidden loom_returns_refill\n"
        ".type loom_returns_refill, @function\n"
        "loom_returns_refill:\n"
        ".cfi_startproc\n"
        ".rept 32\n"
        "    call 1f\n"
        "    int3\n"
        "1:  .cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "    add $(32 * 8), %rsp\n"
        "    .cfi_adjust_cfa_offset -(32 * 8)\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size loom_returns_refill, . - loom_returns_refill\n"
        ".popsection");

/* With one, such calls would end the program. Without one, the instruction does nothing. */
static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer != 0;
}

bool loom_returns_need_refill(void)
{
    char state[128];
    loom_read_text(AT_FDCWD, state, sizeof state,
                   "/sys/devices/system/cpu/vulnerabilities/spec_rstack_overflow");
    /* Without the mitigation, it may say "no safe RET". */
    return strcasestr(state, ": safe RET") && !has_shadow_stack();
}

#else

bool loom_returns_need_refill(void)
{
    return false;
}

void loom_returns_refill(void)
{
}

#endif
