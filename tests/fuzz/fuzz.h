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

#endif
