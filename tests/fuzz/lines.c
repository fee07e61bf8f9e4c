/* A table of .debug_line. ASan can't see the end of a section in a mapped file, so here an input is
 * the section itself. It stands for the two sections of strings too. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/symbols/elf_file.h"
#include "workload/symbols/lines.h"
#include "workload/symbols/spans.h"

/* Returns how many addresses have a line. */
static size_t read_all(const uint8_t *data, size_t size)
{
    struct loom_dwarf_cursor section = {data, size};
    struct loom_lines lines = {0};
    struct loom_list code = {0};
    loom_spans_add(&code, 0, UINT64_MAX, 0);
    loom_lines_open(&lines, &(struct loom_line_sections){section, section, section}, 0, "/a/../b");
    for (size_t i = 0; i <= lines.files.count; i++) {
        const char *path = loom_lines_file(&lines, i);
        REQUIRE(!path || (!strstr(path, "//") && !strstr(path, "/./")));
    }
    const char *file;
    size_t found = loom_lines_find(&lines, &code, 0, &file) != 0;
    LOOM_EACH(struct loom_span, span, lines.spans) {
        found += loom_lines_find(&lines, &code, span->start, &file) != 0;
        found += loom_lines_find(&lines, &code, span->end - 1, &file) != 0;
    }
    loom_lines_free(&lines);
    loom_list_free(&code);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all(data, size);
    return 0;
}

void make_seeds(void)
{
    static const char *const paths[] = {"build/fuzz/specimens/4.so", "build/fuzz/specimens/5.so"};
    for (size_t i = 0; i < LOOM_COUNT(paths); i++) {
        Elf *elf = loom_elf_open(paths[i]);
        const Elf_Data *section = loom_elf_contents(loom_elf_section(elf, ".debug_line"));
        REQUIRE(section && read_all(section->d_buf, section->d_size));
        struct loom_bytes input = {0};
        loom_bytes_append(&input, section->d_buf, section->d_size);
        add_seed(&input);
        elf_end(elf);
    }
}
