/* loop ROUNDS: spins and exits, with no C library. ROUNDS has exactly 12 digits, so that all the
 * rest takes the same number of instructions in every run. */
    .text
    .globl _start
_start:
#if defined(__x86_64__)
    mov 16(%rsp), %rsi
    xor %edi, %edi
    .rept 12
    movzbl (%rsi), %eax
    inc %rsi
    imul $10, %rdi
    lea -48(%rdi, %rax), %rdi
    .endr
    call spin
    mov $231, %eax /* exit_group(0): spin left 0 in %rdi */
    syscall
#else
    ldr x1, [sp, #16]
    mov x0, #0
    mov x3, #10
    .rept 12
    ldrb w2, [x1], #1
    sub x2, x2, #48
    madd x0, x0, x3, x2
    .endr
    bl spin
    mov x8, #94 /* exit_group(0): spin left 0 in x0 */
    svc #0
#endif

    .section .note.GNU-stack, "", %progbits
