/* For the few functions that C can't express. */
#ifndef LOOM_PROBE_ASSEMBLY_H
#define LOOM_PROBE_ASSEMBLY_H

/* Where indirect branches are checked, they may lead only to this instruction. */
#if defined(__x86_64__)
#define LOOM_BRANCH_TARGET "endbr64\n"
#else
#define LOOM_BRANCH_TARGET "hint 34\n"
#endif

#define LOOM_FUNCTION(name, body)                                                                  \
    ".pushsection .text\n"                                                                         \
    ".balign 16\n"                                                                                 \
    ".globl " name "\n"                                                                            \
    ".type " name ", %function\n" name ":\n"                                                       \
    ".cfi_startproc\n" LOOM_BRANCH_TARGET body ".cfi_endproc\n"                                    \
    ".size " name ", . - " name "\n"                                                               \
    ".popsection\n"

#endif
