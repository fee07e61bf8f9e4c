/* Writes a thread's samples, calls and regions as the events of calling contexts. */
#ifndef LOOM_EXPORT_OTF2_SAMPLES_H
#define LOOM_EXPORT_OTF2_SAMPLES_H

#include "workload/export/otf2/location.h"

/* Writes those of the thread's samples that are before `time`, if it has any. */
void loom_otf2_put_samples(struct loom_otf2_thread *thread, uint64_t time);

void loom_otf2_enter_context(struct loom_otf2_thread *thread, uint32_t region, uint64_t time);
void loom_otf2_leave_context(struct loom_otf2_thread *thread, uint64_t time);

/* Gives a location to each thread of the folder that has only samples. */
void loom_otf2_put_other_threads(struct loom_otf2_output *output, const char *host);

#endif
