/* An ELF file, mapped into memory. It holds no descriptor, and goes to elf_end(). */
#ifndef LOOM_SYMBOLS_ELF_FILE_H
#define LOOM_SYMBOLS_ELF_FILE_H

#include <gelf.h>

#include "workload/base/containers.h"

/* Closes `fd`. Returns NULL if it is no ELF file. */
Elf *loom_elf_adopt(int fd);

/* Returns NULL for all but a regular ELF file. */
Elf *loom_elf_open(const char *path);

/* NULL unless the file has all of them. */
const void *loom_elf_bytes(Elf *elf, uint64_t offset, uint64_t size);

/* Goes from NULL through each section to NULL. `*name` is "" if the section has none. */
Elf_Scn *loom_elf_next(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name);

/* The section of that name, if its contents are in this file. */
Elf_Scn *loom_elf_section(Elf *elf, const char *name);

/* NULL if there are none. Accepts NULL. */
Elf_Data *loom_elf_contents(Elf_Scn *section);

/* Fills `spans` with the addresses that hold code. */
void loom_elf_code(Elf *elf, struct loom_list *spans);

/* Whether debug information that starts at `address` is of code in `spans`. For a function that it
 * has discarded, a linker writes 0, an address near 0, or one near the end of all addresses. */
bool loom_elf_is_kept(const struct loom_list *spans, uint64_t address);

#endif
