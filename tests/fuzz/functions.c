/* The probe's own reader of symbol tables, which can't use libelf. An input is an ELF file. */
#include "tests/fuzz/fuzz.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): its interface takes only files that are loaded. */
#include "workload/probe/symbols.c"

/* Returns the number of functions. */
static size_t read_all(const uint8_t *data, size_t size)
{
    struct module module = {.identity.st_size = (off_t)size, .image = (const char *)data};
    read_tables(&module);
    LOOM_EACH_ENTRY(entry, module.names) {
        size_t offset = loom_map_get(&module.names, entry->key);
        REQUIRE(offset < size && memchr(data + offset, '\0', size - offset));
    }
    size_t count = module.names.count;
    loom_map_free(&module.names);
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
