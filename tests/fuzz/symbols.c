/* JIT maps and kallsyms. An input is read as both, and as a JIT map also in two parts. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "workload/symbols/binary.h"
#include "workload/symbols/jit.h"
#include "workload/symbols/kernel.h"

static void check(struct loom_jit_map *whole, struct loom_jit_map *grown,
                  const struct loom_kernel_symbols *kernel, uint64_t address)
{
    const struct loom_jit_symbol *one = loom_jit_map_find(whole, address);
    const struct loom_jit_symbol *other = loom_jit_map_find(grown, address);
    REQUIRE(!one == !other);
    if (one) {
        REQUIRE(address - one->start < one->size && strcmp(one->name, other->name) == 0);
        REQUIRE(one->name[0] && strlen(one->name) < LOOM_MAX_FUNCTION_NAME);
    }
    const char *module = NULL;
    const char *name = kernel ? loom_kernel_symbols_find(kernel, address, &module) : NULL;
    REQUIRE(!name || strlen(name) < LOOM_MAX_FUNCTION_NAME);
    REQUIRE(!module || (name && !strchr(module, '\n')));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("symbols", 0);
    REQUIRE(fd >= 0);
    struct loom_jit_map *whole = loom_jit_map_open(dup(fd)), *grown = loom_jit_map_open(fd);
    size_t half = size / 2;
    REQUIRE(write(fd, data, half) == (ssize_t)half);
    loom_jit_map_update(grown);
    REQUIRE(write(fd, data + half, size - half) == (ssize_t)(size - half));
    loom_jit_map_update(grown);
    loom_jit_map_update(whole);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct loom_kernel_symbols *kernel = loom_kernel_symbols_read(path);

    char *text = strndup((const char *)data, size);
    for (const char *line = text; line; line = *line ? strchr(line + 1, '\n') : NULL) {
        uint64_t start = strtoull(line, NULL, 16);
        check(whole, grown, kernel, start - 1);
        check(whole, grown, kernel, start);
    }
    free(text);
    loom_kernel_symbols_free(kernel);
    loom_jit_map_free(whole);
    loom_jit_map_free(grown);
    return 0;
}

void make_seeds(void)
{
    static const char *const texts[] = {
        "1000 100 py::f:/a b.py\n0x1010 0x10 inner\r\nff0 18 before\n1000 200 all\n20 1 ha",
        "ffffffff81000000 T _stext\nffffffff81000000 t start.cold\nffffffff81000100 T _etext\n"
        "ffffffffc0000000 t probe\t[ext4]\nffffffffc0000100 d table\t[ext4]\n",
    };
    for (size_t i = 0; i < LOOM_COUNT(texts); i++) {
        struct loom_bytes input = {0};
        loom_bytes_append(&input, texts[i], strlen(texts[i]));
        add_seed(&input);
    }
}
