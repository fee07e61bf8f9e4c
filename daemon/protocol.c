#include "daemon/protocol.h"

LOOM_SCHEMA(loom_command, LOOM_FIELD(1, UNSIGNED, loom_command, number));
