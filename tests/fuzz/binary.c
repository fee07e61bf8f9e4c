/* All that is read from an ELF file: symbols, stubs, DWARF, links to debug files, and call frame
 * information. An input is the file. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/images.h"
#include "workload/launch/instrumented.h"
#include "workload/symbols/binary.h"

/* The specimens have their code below this, at addresses that are its offsets too. */
#define CODE_END 0x600
#define STEP 7

static size_t count_names(int fd)
{
    struct loom_binary *binary = loom_binary_open(dup(fd), "build/fuzz/specimens/input", NULL);
    size_t names = 0;
    for (uint64_t address = 0; binary && address < CODE_END; address += STEP) {
        struct loom_scope_line lines[LOOM_MAX_INLINED];
        size_t count = loom_binary_describe(binary, address, lines);
        REQUIRE(count >= 1 && count <= LOOM_MAX_INLINED);
        for (const struct loom_scope_line *line = lines; line < lines + count; line++) {
            REQUIRE(!line->function || strlen(line->function) < LOOM_MAX_FUNCTION_NAME);
            REQUIRE(!line->file || strlen(line->file) < SIZE_MAX / 2);
            names += line->function && line->file;
        }
    }
    loom_binary_close(binary);
    return names;
}

static bool leave(const struct loom_unwind_rule *rule)
{
    enum { START = 0x1000, WORDS = 32 };
    uint64_t stack[WORDS];
    struct loom_context context = {{0}, (const uint8_t *)stack, START, sizeof stack};
    for (size_t i = 0; i < WORDS; i++)
        stack[i] = START + sizeof stack / 2;
    for (size_t i = 0; i < LOOM_REGISTERS; i++)
        context.registers[i] = START + sizeof stack / 4;
    uint64_t cfa;
    REQUIRE(!loom_unwind_rule_has_record(rule) || loom_unwind_rule_frame_pointer(rule));
    return loom_unwind_rule_find_cfa(rule, &context, &cfa) &&
           loom_unwind_rule_leave(rule, &context, cfa);
}

static size_t count_frames(int fd)
{
    struct loom_image image = {.fd = fd};
    size_t frames = 0;
    elf_version(EV_CURRENT);
    for (uint64_t offset = 0; offset < CODE_END; offset += STEP) {
        const struct loom_code_address *code_address = loom_image_code_at(&image, offset);
        REQUIRE(code_address->function_start <= code_address->address || !code_address->address);
        frames += code_address->rule && leave(code_address->rule);
    }
    free_image(&image);
    return frames;
}

/* Returns whether it has both names with their lines, and frames. */
static bool read_all(const uint8_t *data, size_t size)
{
    int fd = memfd_create("binary", 0);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    size_t names = count_names(fd);
    size_t frames = count_frames(fd);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    REQUIRE(loom_is_instrumented(path, true) >= loom_is_instrumented(path, false));
    close(fd);
    return names && frames;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all(data, size);
    return 0;
}

void make_seeds(void)
{
    static const char *const names[] = {"4.so", "5.so", "5.so.stripped"};
    for (size_t i = 0; i < LOOM_COUNT(names); i++) {
        struct loom_bytes input = {0};
        read_file(&input, "build/fuzz/specimens/%s", names[i]);
        REQUIRE(read_all(input.data, input.size));
        add_seed(&input);
    }
    /* For the other decoder of stubs. */
    struct loom_bytes input = {0};
    read_file(&input, "build/fuzz/specimens/5.so");
    input.data[offsetof(Elf64_Ehdr, e_machine)] ^= EM_X86_64 ^ EM_AARCH64;
    add_seed(&input);
}
