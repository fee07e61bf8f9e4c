#include "workload/symbols/elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/symbols/spans.h"

Elf *loom_elf_adopt(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    /* ELF_C_FDREAD reads the file only if it could not be mapped. */
    if (elf && (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header) ||
                elf_cntl(elf, ELF_C_FDREAD))) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

Elf *loom_elf_open(const char *path)
{
    /* The path comes out of a binary. Opening a pipe would block, and a device might act on it. */
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? NULL : loom_elf_adopt(fd);
}

const void *loom_elf_bytes(Elf *elf, uint64_t offset, uint64_t size)
{
    size_t whole = 0;
    const char *file = elf_rawfile(elf, &whole);
    return file && offset <= whole && size <= whole - offset ? file + offset : NULL;
}

Elf_Scn *loom_elf_next(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name)
{
    size_t names;
    section = elf_nextscn(elf, section);
    if (!section || !gelf_getshdr(section, header))
        return NULL;
    *name = elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;
    if (!*name)
        *name = "";
    return section;
}

Elf_Scn *loom_elf_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    const char *found;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &found));)
        if (header.sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return section;
    return NULL;
}

Elf_Data *loom_elf_contents(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) ||
        (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

void loom_elf_code(Elf *elf, struct loom_list *spans)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));)
        if (header.sh_flags & SHF_EXECINSTR)
            loom_spans_add(spans, header.sh_addr, header.sh_addr + header.sh_size, 0);
    GElf_Phdr segment;
    if (spans->count == 0)
        for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
            if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
                loom_spans_add(spans, segment.p_vaddr, segment.p_vaddr + segment.p_memsz, 0);
    loom_spans_sort(spans);
}

bool loom_elf_is_kept(const struct loom_list *spans, uint64_t address)
{
    return address > 1 && loom_spans_find(spans, address);
}
