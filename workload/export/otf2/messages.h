/* MPI's messages as OTF2's events. */
#ifndef LOOM_EXPORT_OTF2_MESSAGES_H
#define LOOM_EXPORT_OTF2_MESSAGES_H

#include "workload/export/otf2/communicators.h"

/* Takes a LOOM_MARK_MESSAGE, whose communicator has been learnt. In `message`, the communicator
 * and a collective's root and operation are then OTF2's. False if OTF2 has no event for it. */
bool loom_otf2_translate(const struct loom_otf2_communicators *all,
                         const struct loom_moment *moment, struct loom_message *message);

/* A blocking collective is written twice: as it is, and as LOOM_MPI_COLLECTIVE_DONE. */
OTF2_ErrorCode loom_otf2_write_message(OTF2_EvtWriter *writer, uint64_t time,
                                       const struct loom_message *message);

#endif
