/* Makes any bytes into text that every format can hold. */
#ifndef LOOM_EXPORT_ESCAPE_H
#define LOOM_EXPORT_ESCAPE_H

#include "workload/base/containers.h"

/* Appends `text` as UTF-8. Each byte of a control character, of a character that XML forbids, or
 * of no character at all becomes \xNN. */
void loom_escape(struct loom_bytes *out, const char *text, size_t size);

#endif
