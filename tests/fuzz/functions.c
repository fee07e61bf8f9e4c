/* The probe's own reader of symbol tables, which can't use libelf. An input is an ELF file. */
#include "tests/fuzz/fuzz.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): the fuzzers' library has no probe. */
#include "workload/probe/elf_image.c"

/* Returns the number of functions. */
static size_t read_all(const uint8_t *data, size_t size)
{
    struct loom_elf_image image = {(const char *)data, size};
    loom_elf_read(&image);
    LOOM_EACH_ENTRY(entry, image.names) {
        size_t offset = loom_map_get(&image.names, entry->key);
        REQUIRE(offset < size && memchr(data + offset, '\0', size - offset));
    }
    size_t count = image.names.count;
    loom_map_free(&image.names);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all(data, size);
    return 0;
}

void make_seeds(void)
{
    struct loom_bytes input = {0};
    read_file(&input, "build/fuzz/specimens/5.so");
    REQUIRE(read_all(input.data, input.size) == 2);
    add_seed(&input);
}
