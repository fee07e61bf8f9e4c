#include <string.h>

#include "tests/fuzz/fuzz.h"

struct input take_bytes(struct input *input, size_t size)
{
    struct input part = {input->at, size < input->left ? size : input->left};
    input->at += part.left;
    input->left -= part.left;
    return part;
}

uint64_t take_number(struct input *input, size_t size)
{
    uint64_t number = 0;
    struct input part = take_bytes(input, size);
    memcpy(&number, part.at, part.left);
    return number;
}

void put_number(struct loom_bytes *out, uint64_t number, size_t size)
{
    loom_bytes_append(out, &number, size);
}

char *take_text(struct input *input)
{
    char *text = strndup((const char *)input->at, input->left);
    REQUIRE(text);
    take_bytes(input, strlen(text) + 1);
    return text;
}

void add_texts(uint8_t first, const char *const *texts)
{
    struct loom_bytes input = {0};
    put_number(&input, first, 1);
    for (; *texts; texts++)
        loom_bytes_append(&input, *texts, strlen(*texts) + 1);
    add_seed(&input);
}
