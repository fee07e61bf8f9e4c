/* perfloom-stacks keeps these until it exits, so only a harness has to free them. */
#ifndef LOOM_TESTS_FUZZ_IMAGES_H
#define LOOM_TESTS_FUZZ_IMAGES_H

#include "workload/stacks/image.h"

void free_spots(struct loom_map *code_addresses);

/* All but its path and its descriptor. */
void free_image(struct loom_image *image);

#endif
