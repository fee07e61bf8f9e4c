#include "workload/symbols/dwarf_file.h"

#include "workload/symbols/elf_file.h"

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */

/* What follows .debug_ or .zdebug_, or NULL. */
static const char *after_debug(const char *section)
{
    if (strncmp(section, ".debug_", 7) == 0)
        return section + 7;
    return strncmp(section, ".zdebug_", 8) == 0 ? section + 8 : NULL;
}

bool loom_dwarf_section_is(const char *section, const char *name)
{
    const char *rest = after_debug(section);
    size_t length = strlen(name);
    return rest && strncmp(rest, name, length) == 0 &&
           (!rest[length] || strcmp(rest + length, ".dwo") == 0);
}

void loom_dwarf_hide(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return;
    header.sh_type = SHT_NOBITS;
    header.sh_name = 0;
    gelf_update_shdr(section, &header);
}

struct loom_dwarf_cursor loom_dwarf_contents(Elf *elf, const char *name)
{
    GElf_Shdr header;
    const char *found;
    Elf_Scn *section = NULL;
    while ((section = loom_elf_next(elf, section, &header, &found)) &&
           !loom_dwarf_section_is(found, name)) {}
    Elf_Data *data = loom_elf_contents(section);
    return (struct loom_dwarf_cursor){data ? data->d_buf : NULL, data ? data->d_size : 0, false};
}

/* libdw inflates every section that it knows. Returns whether there are units. */
static bool hide_unused_sections(Elf *elf)
{
    static const char *const unused[] = {"loc",          "loclists",     "macro",    "macinfo",
                                         "frame",        "aranges",      "pubnames", "pubtypes",
                                         "gnu_pubnames", "gnu_pubtypes", "names"};
    GElf_Shdr header;
    const char *name;
    bool has_units = false;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        has_units |= header.sh_type != SHT_NOBITS && loom_dwarf_section_is(name, "info");
        for (size_t i = 0; i < LOOM_COUNT(unused); i++)
            if (loom_dwarf_section_is(name, unused[i]))
                loom_dwarf_hide(section);
    }
    return has_units;
}

/* libdw passes over a section that it can't inflate, and tells nobody. */
static bool inflate_sections(struct loom_debug_source *source, Elf *elf, const char *path)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        if (!after_debug(name) || header.sh_type == SHT_NOBITS ||
            !(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) >= 0)
            continue;
        const char *cause = elf_errmsg(-1);
        GElf_Chdr compression;
        if (gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_BY_ZSTD)
            loom_debug_complain(source,
                                "%s is compressed with zstd, which this elfutils can't inflate. "
                                "Install one that can (from 0.189), or convert the file with "
                                "`objcopy --compress-debug-sections=zlib`.",
                                path);
        else
            loom_debug_complain(source, "%s in %s does not inflate (%s). Build it again.", name,
                                path, cause);
        return false;
    }
    return true;
}

static bool is_terminated(struct loom_dwarf_cursor strings)
{
    return !strings.at || strings.at[strings.left - 1] == '\0';
}

Dwarf *loom_dwarf_open(struct loom_debug_source *source, Elf *elf, const char *path)
{
    bool has_units = hide_unused_sections(elf);
    if (!inflate_sections(source, elf, path))
        return NULL;
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    /* Older versions of libdw hand out a last string that has no end. */
    if (dwarf && is_terminated(loom_dwarf_contents(elf, "str")) &&
        is_terminated(loom_dwarf_contents(elf, "line_str")))
        return dwarf;
    if (has_units)
        loom_debug_complain(source, "%s is damaged (%s). Build it again.", path,
                            dwarf ? "its strings are cut short" : dwarf_errmsg(-1));
    dwarf_end(dwarf);
    return NULL;
}
