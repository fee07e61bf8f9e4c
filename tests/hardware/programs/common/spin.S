/* void spin(uint64_t rounds): 100 instructions a round, one of them a branch, and one to return.
 * `rounds` is at least 1. An emulator counts a NOP and spends no time on it. */
    .text
    .globl spin
spin:
    .rept 98
    nop
    .endr
#if defined(__x86_64__)
    dec %rdi
    jnz spin
#elif defined(__aarch64__)
    subs x0, x0, #1
    b.ne spin
#else
#error "The loop is written for x86-64 and arm64."
#endif
    ret

    .section .note.GNU-stack, "", %progbits
