#include "workload/export/otf2/definitions.h"

#include <inttypes.h>
#include <stdio.h>

/* A metric is a label whose file is its unit, whose line is its column, and whose kind is these. */
enum { METRIC_IS_REAL = 1, METRIC_IS_SAMPLED = 2 };

/* Makes one call of OTF2_GlobalDefWriter_WriteWHAT, whose arguments may define strings. */
#define DEFINE(archive, what, ...)                                                                 \
    loom_archive_check(archive, OTF2_GlobalDefWriter_Write##what(writer_of(archive), __VA_ARGS__))

/* OTF2 3 added a last argument to some definitions. */
#if OTF2_VERSION_MAJOR >= 3
#define AND_SINCE_3(argument) , argument
#else
#define AND_SINCE_3(argument)
#endif

/* libotf2 refuses NULL, which keeps it from files that have failed. */
static OTF2_GlobalDefWriter *writer_of(const struct loom_archive *archive)
{
    return archive->exporter->error.code ? NULL : archive->definitions;
}

size_t loom_definitions_add_process(struct loom_definitions *all, const char *host, uint64_t pid)
{
    size_t place = loom_lexicon_add(&all->hosts, &(struct loom_label){0, host ? (char *)host : ""});
    struct loom_otf2_process *process =
        place == LOOM_ABSENT ? NULL : loom_list_add(&all->processes, sizeof *process);
    if (!process)
        return LOOM_ABSENT;
    *process = (struct loom_otf2_process){pid, place};
    return all->processes.count - 1;
}

size_t loom_definitions_add_location(struct loom_definitions *all, size_t process, uint32_t tid)
{
    struct loom_otf2_location *location = loom_list_add(&all->locations, sizeof *location);
    if (!location)
        return LOOM_ABSENT;
    *location = (struct loom_otf2_location){process, tid};
    return all->locations.count - 1;
}

size_t loom_definitions_add_metric(struct loom_definitions *all, const struct loom_run *run,
                                   size_t column, bool is_sampled)
{
    const struct loom_column *event = LOOM_AT(struct loom_column, run->columns, column);
    unsigned kind =
        (event->scale != 0 ? METRIC_IS_REAL : 0U) | (is_sampled ? METRIC_IS_SAMPLED : 0U);
    return loom_lexicon_add(&all->metrics,
                            &(struct loom_label){0, event->name, event->unit, column, kind});
}

static void write_system(const struct loom_definitions *all, struct loom_archive *archive)
{
    OTF2_StringRef machine = loom_archive_string(archive, "machine");
    OTF2_StringRef node = loom_archive_string(archive, "node");
    DEFINE(archive, SystemTreeNode, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    DEFINE(archive, SystemTreeNodeDomain, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    uint32_t id = 0;
    LOOM_EACH(struct loom_label, host, all->hosts.labels) {
        OTF2_StringRef name = loom_archive_string(archive, host->text);
        DEFINE(archive, SystemTreeNode, ++id, name, node, 0);
        DEFINE(archive, SystemTreeNodeDomain, id, OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    }

    char text[32];
    id = 0;
    LOOM_EACH(struct loom_otf2_process, process, all->processes) {
        snprintf(text, sizeof text, "Process %" PRIu64, process->pid);
        OTF2_StringRef name = loom_archive_string(archive, process->pid ? text : "Target");
        DEFINE(archive, LocationGroup, id++, name, OTF2_LOCATION_GROUP_TYPE_PROCESS,
               (uint32_t)process->host + 1 AND_SINCE_3(OTF2_UNDEFINED_LOCATION_GROUP));
    }
    id = 0;
    LOOM_EACH(struct loom_otf2_location, location, all->locations) {
        uint64_t pid = LOOM_AT(struct loom_otf2_process, all->processes, location->process)->pid;
        snprintf(text, sizeof text, "Thread %" PRIu32, location->tid);
        const char *thread = location->tid == pid ? "Master thread" : text;
        OTF2_StringRef name = loom_archive_string(archive, location->tid ? thread : "Sampler");
        DEFINE(archive, Location, id++, name,
               location->tid ? OTF2_LOCATION_TYPE_CPU_THREAD : OTF2_LOCATION_TYPE_METRIC,
               location->events, (uint32_t)location->process);
    }
}

static void write_names(const struct loom_definitions *all, struct loom_archive *archive)
{
    uint32_t id = 0;
    LOOM_EACH(struct loom_label, region, all->regions.labels) {
        OTF2_StringRef name = loom_archive_string(archive, region->text);
        OTF2_StringRef file =
            region->file ? loom_archive_string(archive, region->file) : OTF2_UNDEFINED_STRING;
        /* Score-P's Python bindings make all their regions as the user's functions. */
        DEFINE(archive, Region, id++, name, name, 0, OTF2_REGION_ROLE_FUNCTION,
               region->kind == LOOM_LABEL_NATIVE ? OTF2_PARADIGM_COMPILER : OTF2_PARADIGM_USER,
               OTF2_REGION_FLAG_NONE, file, (uint32_t)region->line, 0);
    }
    id = 0;
    LOOM_EACH(struct loom_label, parameter, all->parameters.labels) {
        OTF2_StringRef name = loom_archive_string(archive, parameter->text);
        DEFINE(archive, Parameter, id++, name, (OTF2_ParameterType)parameter->kind);
    }
}

/* Each metric is a class of its own, so that one that was not counted can be left out of a reading.
 * The sampler's are also instances, for the process of its location, which is the last. */
static void write_metrics(const struct loom_definitions *all, struct loom_archive *archive)
{
    const struct loom_label *metrics = all->metrics.labels.items;
    uint32_t count = (uint32_t)all->metrics.labels.count;
    for (uint32_t id = 0; id < count; id++) {
        OTF2_StringRef name = loom_archive_string(archive, metrics[id].text);
        OTF2_StringRef unit =
            loom_archive_string(archive, metrics[id].file ? metrics[id].file : "#");
        DEFINE(archive, MetricMember, id, name, 0, OTF2_METRIC_TYPE_OTHER,
               OTF2_METRIC_ACCUMULATED_START,
               metrics[id].kind & METRIC_IS_REAL ? OTF2_TYPE_DOUBLE : OTF2_TYPE_INT64,
               OTF2_BASE_DECIMAL, 0, unit);
    }
    for (uint32_t id = 0; id < count; id++) {
        bool is_sampled = metrics[id].kind & METRIC_IS_SAMPLED;
        DEFINE(archive, MetricClass, id, 1, &id,
               is_sampled ? OTF2_METRIC_ASYNCHRONOUS : OTF2_METRIC_SYNCHRONOUS,
               is_sampled ? OTF2_RECORDER_KIND_ABSTRACT : OTF2_RECORDER_KIND_CPU);
    }
    size_t sampler = all->locations.count - 1;
    for (uint32_t id = 0, instance = count; id < count; id++)
        if (metrics[id].kind & METRIC_IS_SAMPLED)
            DEFINE(archive, MetricInstance, instance++, id, sampler, OTF2_SCOPE_LOCATION_GROUP,
                   LOOM_AT(struct loom_otf2_location, all->locations, sampler)->process);
}

void loom_definitions_write(const struct loom_definitions *all, struct loom_archive *archive,
                            const struct loom_header *clock)
{
    uint64_t first = all->last_ns ? all->first_ns : clock->monotonic_ns;
    uint64_t length = all->last_ns - all->first_ns;
    DEFINE(archive, ClockProperties, 1000000000, first,
           length AND_SINCE_3(clock->realtime_ns ? clock->realtime_ns + first - clock->monotonic_ns
                                                 : OTF2_UNDEFINED_TIMESTAMP));
    write_system(all, archive);
    write_names(all, archive);
    write_metrics(all, archive);
}

void loom_definitions_free(struct loom_definitions *all)
{
    loom_lexicon_free(&all->hosts);
    loom_list_free(&all->processes);
    loom_list_free(&all->locations);
    loom_lexicon_free(&all->regions);
    loom_lexicon_free(&all->parameters);
    loom_lexicon_free(&all->metrics);
}
