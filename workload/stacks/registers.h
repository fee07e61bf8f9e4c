/* A thread's registers by their DWARF numbers, and the kernel's copy of the top of its stack. */
#ifndef LOOM_STACKS_REGISTERS_H
#define LOOM_STACKS_REGISTERS_H

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The mask is for perf_event_attr. LOOM_DWARF_NUMBER() takes the index of a register in it. */
#if defined(__x86_64__)
#define LOOM_ELF_MACHINE EM_X86_64
#define LOOM_REGISTER_MASK UINT64_C(0xff01ff)
#define LOOM_DWARF_NUMBER(index)                                                                   \
    ((const uint8_t[]){0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}[index])
#define LOOM_ADDRESS_MASK UINT64_MAX
enum { LOOM_FP = 6, LOOM_SP = 7, LOOM_PC = 16, LOOM_LINK = LOOM_PC, LOOM_REGISTERS };
#elif defined(__aarch64__)
#define LOOM_ELF_MACHINE EM_AARCH64
#define LOOM_REGISTER_MASK ((UINT64_C(1) << 33) - 1)
#define LOOM_DWARF_NUMBER(index) (index)
#define LOOM_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* above it is a pointer's signature */
enum { LOOM_FP = 29, LOOM_LINK = 30, LOOM_SP = 31, LOOM_PC = 32, LOOM_REGISTERS };
#else
#error "Stacks can be unwound on x86-64 and arm64."
#endif

/* Whether a call leaves the return address in a register, and not on the stack. */
#define LOOM_HAS_LINK_REGISTER (LOOM_LINK != LOOM_PC)

struct loom_context {
    uint64_t registers[LOOM_REGISTERS];
    const uint8_t *stack;
    uint64_t stack_start; /* the address of its first byte */
    uint64_t stack_size;
    bool has_overrun; /* something beyond its end was needed */
};

static inline bool loom_context_read(struct loom_context *context, uint64_t address,
                                     uint64_t *value)
{
    uint64_t offset = address - context->stack_start;
    if (context->stack_size >= sizeof *value && offset <= context->stack_size - sizeof *value) {
        memcpy(value, context->stack + offset, sizeof *value);
        return true;
    }
    /* Further away than any frame is large, it is another stack, or no address at all. */
    context->has_overrun |= offset < (UINT64_C(1) << 23);
    return false;
}

#endif
