#include "tests/fuzz/support/images.h"

#include <stdlib.h>

void free_spots(struct loom_map *spots)
{
    LOOM_EACH_ENTRY(entry, *spots) {
        struct loom_spot *spot = loom_map_entry_pointer(entry);
        free(spot->name);
        free(spot->layout);
        free(spot);
    }
    loom_map_free(spots);
}

void free_image(struct loom_image *image)
{
    free_spots(&image->spots);
    loom_list_free(&image->segments);
    dwarf_cfi_end(image->eh_frame);
    dwarf_end(image->dwarf);
    elf_end(image->elf);
}
