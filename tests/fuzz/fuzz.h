/* What each harness defines, and what they share. */
#ifndef LOOM_TESTS_FUZZ_H
#define LOOM_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "workload/base/containers.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition);          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Of the harness: calls add_seed() for each input to start from. */
void make_seeds(void);

/* Writes the input into the corpus, and frees it. */
void add_seed(struct loom_bytes *input);

/* Appends a file to `bytes`. A fuzzer runs in the project's root. */
void read_file(struct loom_bytes *bytes, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A new folder for this process, which goes when it exits. */
const char *scratch_folder(void);

/* Makes or replaces a file in that folder, and the folders above it. */
void write_file(const char *name, const void *data, size_t size);

/* Removes a file or a tree from it, if there is one. */
void remove_files(const char *name);

/* What is left of an input. Beyond its end, all numbers are 0. */
struct input {
    const uint8_t *at;
    size_t left;
};

/* At most `size` bytes, as an input of their own. */
struct input take_bytes(struct input *input, size_t size);

/* Little-endian, of up to 8 bytes. */
uint64_t take_number(struct input *input, size_t size);
void put_number(struct loom_bytes *out, uint64_t number, size_t size);

/* Up to the next NUL, which it skips. The caller frees the copy. */
char *take_text(struct input *input);

/* Adds a seed of texts, which end with NULL, after one byte. */
void add_texts(uint8_t first, const char *const *texts);

#endif
