/* What perfloomd does with a client's message before it opens or starts anything. An input is a
 * byte of kind, and the payload. */
#include <string.h>

#include "daemon/client/protocol.h"
#include "tests/fuzz/fuzz.h"
#include "workload/selection/selection.h"

static void resolve(const struct loom_request *request)
{
    struct loom_selection selection = {0};
    struct loom_error error = {0};
    if (loom_selection_make(&selection, &request->events, loom_request_scope(request),
                            request->per_cpu, &error) < 0)
        REQUIRE(error.code && error.message[0]);
    else
        REQUIRE(request->per_cpu || selection.events.count == request->events.count);
    loom_selection_free(&selection);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct loom_frame frame = {data[0], data + 1, size - 1};
    struct loom_call call = {0};
    struct loom_error error = {0};
    int status;
    if (frame.kind == LOOM_MESSAGE_MEASURE) {
        status = loom_get_record(&frame, &loom_request_schema, &call.request, &error);
        status = status < 0 ? status : loom_request_check(&call.request, &error);
    } else {
        status = loom_get_call(&frame, &call, &error);
    }
    REQUIRE(status == -error.code && (status == 0 || error.message[0]));
    if (status == 0 && (frame.kind == LOOM_MESSAGE_MEASURE || frame.kind == LOOM_MESSAGE_SUBMIT))
        resolve(&call.request);
    loom_schema_clear(&loom_call_schema, &call);
    return 0;
}

static void add_message(uint8_t kind, const struct loom_schema *schema, const void *object)
{
    struct loom_bytes input = {0};
    loom_bytes_append(&input, &kind, 1);
    loom_put_fields(&input, schema, object);
    add_seed(&input);
}

void make_seeds(void)
{
    struct loom_list events = {(struct loom_wanted[]){{"task-clock", 0}, {"cycles:u", 1}}, 2};
    struct loom_request requests[] = {
        {.program.argv = {(char *[]){"true", NULL}, 1}, .period_ns = LOOM_MILLISECOND},
        {.pid = 7, .per_thread = 1, .every = 1000, .trigger = 1},
        {.cgroup = "group", .timeout_ns = LOOM_SECOND, .strict = 1},
        {.system_wide = 1, .per_cpu = 1},
    };
    for (size_t i = 0; i < LOOM_COUNT(requests); i++) {
        requests[i].events = events;
        struct loom_call call = {"job", {"/job.loom", 4096, 2}, requests[i]};
        add_message(LOOM_MESSAGE_MEASURE, &loom_request_schema, &requests[i]);
        add_message(LOOM_MESSAGE_SUBMIT, &loom_call_schema, &call);
        add_message(LOOM_MESSAGE_FOLLOW + i, &loom_call_schema, &call);
    }
}
