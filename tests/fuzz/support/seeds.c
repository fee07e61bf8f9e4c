/* Before libFuzzer reads its corpus, which is the last argument, this puts the seeds there. */
#include <limits.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

static const char *corpus;

void add_seed(struct loom_bytes *input)
{
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", corpus, count++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(input->data, 1, input->size, file) == input->size && fclose(file) == 0);
    loom_bytes_free(input);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer sets the signature. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    struct stat file;
    corpus = (*argv)[*argc - 1];
    if (stat(corpus, &file) == 0 && S_ISDIR(file.st_mode))
        make_seeds();
    return 0;
}
