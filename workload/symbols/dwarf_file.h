/* Opens the DWARF of an ELF file, or says why it can't be read. */
#ifndef LOOM_SYMBOLS_DWARF_FILE_H
#define LOOM_SYMBOLS_DWARF_FILE_H

#include "workload/symbols/cursor.h"
#include "workload/symbols/debug_file.h"

/* Whether a section is .debug_`name`, also as .zdebug_`name` or with .dwo at its end. */
bool loom_dwarf_section_is(const char *section, const char *name);

/* Makes it as if the section were not there. This changes only libelf's copy of the headers. */
void loom_dwarf_hide(Elf_Scn *section);

/* Of .debug_`name`, or empty. Call it after loom_dwarf_open(), which inflates the sections. */
struct loom_dwarf_cursor loom_dwarf_contents(Elf *elf, const char *name);

/* `elf` is from `path`. NULL if it has no DWARF, or with a complaint if that can't be read. */
Dwarf *loom_dwarf_open(struct loom_debug_source *source, Elf *elf, const char *path);

#endif
