#include "tests/fuzz/support/images.h"

#include <stdlib.h>

void free_spots(struct loom_map *code_addresses)
{
    LOOM_EACH_ENTRY(entry, *code_addresses) {
        struct loom_code_address *code_address = loom_map_entry_pointer(entry);
        free(code_address->name);
        free(code_address->rule);
        free(code_address);
    }
    loom_map_free(code_addresses);
}

void free_image(struct loom_image *image)
{
    free_spots(&image->code_addresses);
    loom_list_free(&image->segments);
    dwarf_cfi_end(image->eh_frame);
    dwarf_end(image->dwarf);
    elf_end(image->elf);
}
