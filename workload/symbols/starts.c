#include "workload/symbols/starts.h"

#include <dwarf.h>
#include <string.h>

#include "workload/symbols/elf_file.h"

/* The one layout that linkers write. Sorted pairs of offsets follow: a function, and its entry. */
struct head {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    uint32_t pointer, count;
};

#define PAIR_SIZE (2 * sizeof(int32_t))

static struct loom_starts read_table(Elf *elf, const GElf_Phdr *segment)
{
    struct head head;
    const uint8_t *table = loom_elf_bytes(elf, segment->p_offset, segment->p_filesz);
    if (!table || segment->p_filesz < sizeof head)
        return (struct loom_starts){0};
    memcpy(&head, table, sizeof head);
    if (head.version != 1 || (head.pointer_encoding & 7) != DW_EH_PE_udata4 ||
        head.count_encoding != DW_EH_PE_udata4 ||
        head.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        head.count > (segment->p_filesz - sizeof head) / PAIR_SIZE)
        return (struct loom_starts){0};
    return (struct loom_starts){table + sizeof head, head.count, segment->p_vaddr};
}

struct loom_starts loom_starts_read(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return read_table(elf, &segment);
    return (struct loom_starts){0};
}

static uint64_t start_at(const struct loom_starts *starts, size_t index)
{
    int32_t offset;
    memcpy(&offset, starts->pairs + index * PAIR_SIZE, sizeof offset);
    return starts->base + (uint64_t)(int64_t)offset;
}

static size_t count_up_to(const struct loom_starts *starts, uint64_t address)
{
    size_t low = 0;
    for (size_t high = starts->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (start_at(starts, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t loom_starts_last(const struct loom_starts *starts, uint64_t address)
{
    size_t count = count_up_to(starts, address);
    return count ? start_at(starts, count - 1) : address;
}

uint64_t loom_starts_next(const struct loom_starts *starts, uint64_t address)
{
    size_t count = count_up_to(starts, address);
    return count < starts->count ? start_at(starts, count) : UINT64_MAX;
}
