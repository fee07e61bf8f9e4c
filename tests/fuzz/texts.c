/* The short texts of /proc and of libpapi, and command lines. An input is a byte that chooses the
 * parser, and a text. */
#include <inttypes.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/base/anchor.h"
#include "workload/base/masking.h"
#include "workload/base/process.h"
#include "workload/base/text.h"
#include "workload/events/libpapi.h"
#include "workload/stacks/address_space.h"
#include "workload/stacks/jit_code.h"

/* Above any pid_max, so that no real process is looked at. */
#define NO_PID (1 << 23)

static const char *content;

/* Every small file holds the input. */
int __wrap_loom_read_text(int folder, char *text, size_t size, const char *format, ...)
{
    (void)folder, (void)format;
    snprintf(text, size, "%s", content);
    return 0;
}

void __wrap_loom_symbolizer_settle(struct loom_symbolizer *symbolizer,
                                   struct loom_code_address *unnamed,
                                   struct loom_code_address *named)
{
    (void)symbolizer, (void)named;
    free(unnamed);
}

/* Each returns whether the text made sense. */

static bool parse_mapping(char *text)
{
    struct loom_mapped_file mapped = {0}, again = {0};
    if (!loom_parse_mapping(text, &mapped))
        return false;
    char *line;
    REQUIRE(asprintf(&line, "%" PRIx64 "-%" PRIx64 " r-xp %" PRIx64 " 08:01 %" PRIu64 "   %s\n",
                     mapped.start, mapped.end, mapped.offset, mapped.inode, mapped.path) > 0);
    REQUIRE(loom_parse_mapping(line, &again) && strcmp(again.path, mapped.path) == 0);
    REQUIRE(again.start == mapped.start && again.end == mapped.end &&
            again.offset == mapped.offset && again.inode == mapped.inode);
    free(line);
    return true;
}

static bool parse_ranges(char *text)
{
    struct loom_list members = {0};
    /* Each range may have 65,536 members, which only takes time. */
    text[strnlen(text, 24)] = '\0';
    bool is_list = loom_parse_ranges(text, &members);
    LOOM_EACH(int, member, members)
        REQUIRE(*member >= 0);
    REQUIRE(!is_list || !members.count || loom_ranges_have(text, *(int *)members.items));
    loom_list_free(&members);
    return is_list;
}

static bool parse_number(char *text)
{
    uint64_t number;
    char digits[32];
    if (!loom_parse_number(text, &number))
        return false;
    size_t length = (size_t)snprintf(digits, sizeof digits,
                                     strpbrk(text, "xX") ? "%" PRIx64 : "%" PRIu64, number);
    REQUIRE(length <= strlen(text) && strcasecmp(text + strlen(text) - length, digits) == 0);
    return true;
}

static bool parse_formula(char *text)
{
    static struct loom_papi_info info = {.count = 3, .derived = "DERIVED_POSTFIX"};
    int64_t weights[LOOM_PAPI_MAX_TERMS];
    snprintf(info.postfix, sizeof info.postfix, "%s", text);
    if (!loom_papi_weights(&info, weights))
        return false;
    for (size_t i = info.count; i < LOOM_PAPI_MAX_TERMS; i++)
        REQUIRE(weights[i] == 0);
    return true;
}

static bool parse_stat(char *text)
{
    char name[LOOM_PROCESS_NAME_SIZE] = "";
    int parent = loom_read_parent(NO_PID, name);
    REQUIRE(strstr(text, name));
    return parent > 0;
}

static bool parse_offsets(char *text)
{
    REQUIRE(text && loom_identify_clock());
    return loom_kernel_clock_offset() > 0;
}

static bool parse_status(char *text)
{
    struct loom_jit_shared jit_shared = {.round = 1};
    struct loom_jit_code *jit = loom_jit_code_new(NO_PID, 0, NULL);
    REQUIRE(text && loom_jit_code_at(&jit_shared, jit, 1));
    loom_jit_code_end(&jit_shared, jit, false);
    return true;
}

/* Words are separated by \1. Whatever comes before a credential, it is masked. */
static bool mask_command(char *text)
{
    static const char *const last[] = {"--", "--password=a b"};
    struct loom_list words = {0}, masked = {0};
    for (char *word; (word = strsep(&text, "\1"));)
        REQUIRE(loom_strings_add(&words, word, strlen(word)));
    for (size_t i = 0; i < LOOM_COUNT(last); i++)
        REQUIRE(loom_strings_add(&words, last[i], strlen(last[i])));
    REQUIRE(loom_mask_command(&words, &masked) && masked.count == words.count);
    size_t changed = 0;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = *LOOM_AT(char *, masked, i);
        bool has_changed = strcmp(word, *LOOM_AT(char *, words, i)) != 0;
        REQUIRE(!has_changed || strstr(word, "***"));
        REQUIRE(i + 1 < words.count || strcmp(word, "--password=***") == 0);
        changed += has_changed;
    }
    loom_strings_free(&words);
    loom_strings_free(&masked);
    return changed > 1;
}

static const struct {
    bool (*parse)(char *text);
    const char *example;
} PARSERS[] = {
    {parse_mapping, "7f00-7f10 r-xp 00026000 fe:01 1234    /lib/a b.so (deleted)\n"},
    {parse_ranges, "0-3,8,10-11"},
    {parse_number, "0x3c"},
    {parse_formula, "N0|N1|4|*|+|N2|-|"},
    {parse_stat, "12 (a) b) S 7 12 12 0"},
    {parse_offsets, "monotonic   86400   5\nboottime 0 0"},
    {parse_status, "Name:\ta\nUid:\t1\t1\t1\t1\nNSpid:\t12\t1\nNSsid:\t1"},
    {mask_command,
     "sh\1-c\1A_TOKEN='a' curl -u a:b -H \"Authorization: Bearer c\" h://u:p@h/?key=d"},
    {mask_command, "mysql\1-pa\1--token\1b\1{\"secret\": \"c\"}\1A=1;Pwd={d};\1jdbc:thin:u/p@h"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    size_t index = take_number(&input, 1) % LOOM_COUNT(PARSERS);
    char *text = take_text(&input);
    content = text;
    PARSERS[index].parse(text);
    free(text);
    return 0;
}

void make_seeds(void)
{
    for (size_t i = 0; i < LOOM_COUNT(PARSERS); i++) {
        char text[128];
        snprintf(text, sizeof text, "%s", content = PARSERS[i].example);
        REQUIRE(PARSERS[i].parse(text));
        add_texts((uint8_t)i, (const char *[]){content, NULL});
    }
}
