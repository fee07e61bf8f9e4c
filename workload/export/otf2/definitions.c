#include "workload/export/otf2/definitions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "workload/export/mpi_roles.h"

/* A member is a label whose file is its unit, whose line is its column, and whose kind is these. */
enum { METRIC_IS_REAL = 1, METRIC_IS_SAMPLED = 2 };

struct metric {
    size_t member;
    size_t sampler; /* of an instance; LOOM_ABSENT for a class */
};

static const OTF2_RegionRole roles[] = {
    [LOOM_WORK_OTHER] = OTF2_REGION_ROLE_FUNCTION,
    [LOOM_WORK_POINT_TO_POINT] = OTF2_REGION_ROLE_POINT2POINT,
    [LOOM_WORK_BARRIER] = OTF2_REGION_ROLE_BARRIER,
    [LOOM_WORK_ONE_TO_ALL] = OTF2_REGION_ROLE_COLL_ONE2ALL,
    [LOOM_WORK_ALL_TO_ONE] = OTF2_REGION_ROLE_COLL_ALL2ONE,
    [LOOM_WORK_ALL_TO_ALL] = OTF2_REGION_ROLE_COLL_ALL2ALL,
    [LOOM_WORK_OTHER_COLLECTIVE] = OTF2_REGION_ROLE_COLL_OTHER,
    [LOOM_WORK_ONE_SIDED] = OTF2_REGION_ROLE_RMA,
    [LOOM_WORK_FILE] = OTF2_REGION_ROLE_FILE_IO,
};

/* OTF2 wants a unit with no prefix. These are perfloom's and the kernel's that have one. */
static const struct unit {
    const char *given;
    const char *plain;
    OTF2_Base base;
    int exponent;
} units[] = {
    {"ns", "seconds", OTF2_BASE_DECIMAL, -9},   {"KiB", "bytes", OTF2_BASE_BINARY, 10},
    {"MiB", "bytes", OTF2_BASE_BINARY, 20},     {"MB", "bytes", OTF2_BASE_DECIMAL, 6},
    {"mWatts", "Watts", OTF2_BASE_DECIMAL, -3},
};

bool loom_definitions_add_ranks(struct loom_definitions *all, uint32_t count)
{
    for (; all->ranks < count; all->ranks++) {
        struct loom_otf2_process *process = loom_list_add(&all->processes, sizeof *process);
        struct loom_otf2_location *location = loom_list_add(&all->locations, sizeof *location);
        if (!process || !location)
            return false;
        process->host = LOOM_ABSENT;
        location->process = all->ranks;
    }
    return true;
}

size_t loom_definitions_add_process(struct loom_definitions *all, const char *host, uint64_t pid,
                                    int32_t rank, int32_t folder_rank)
{
    size_t place =
        loom_label_ids_add(&all->hosts, &(struct loom_label){0, host ? (char *)host : ""});
    size_t id = rank >= 0 ? (size_t)rank : all->processes.count;
    if (place == LOOM_ABSENT ||
        (rank < 0 && (!loom_list_add(&all->processes, sizeof(struct loom_otf2_process)) ||
                      !loom_map_set(&all->by_pid, pid, id))))
        return LOOM_ABSENT;
    *LOOM_AT(struct loom_otf2_process, all->processes, id) =
        (struct loom_otf2_process){pid, place, folder_rank};
    return id;
}

size_t loom_definitions_add_location(struct loom_definitions *all, size_t process, uint64_t pid,
                                     uint32_t tid)
{
    bool is_of_rank = process < all->ranks && tid && tid == pid &&
                      !LOOM_AT(struct loom_otf2_location, all->locations, process)->tid;
    size_t id = is_of_rank ? process : all->locations.count;
    if (process == LOOM_ABSENT ||
        (!is_of_rank && !loom_list_add(&all->locations, sizeof(struct loom_otf2_location))))
        return LOOM_ABSENT;
    *LOOM_AT(struct loom_otf2_location, all->locations, id) =
        (struct loom_otf2_location){process, tid};
    return id;
}

static size_t add_metric(struct loom_definitions *all, size_t member, size_t sampler)
{
    struct metric *metric = loom_list_add(&all->metrics, sizeof *metric);
    if (!metric)
        return LOOM_ABSENT;
    *metric = (struct metric){member, sampler};
    return all->metrics.count - 1;
}

size_t loom_definitions_add_metric(struct loom_definitions *all, const struct loom_run *run,
                                   size_t column, size_t sampler)
{
    const struct loom_column *event = LOOM_AT(struct loom_column, run->columns, column);
    unsigned kind = (event->scale != 0 ? METRIC_IS_REAL : 0U) |
                    (sampler != LOOM_ABSENT ? METRIC_IS_SAMPLED : 0U);
    size_t known = all->members.labels.count;
    size_t place = loom_label_ids_add(
        &all->members, &(struct loom_label){0, event->name, event->unit, column, kind});
    if (place == LOOM_ABSENT)
        return LOOM_ABSENT;
    struct loom_label *member = LOOM_AT(struct loom_label, all->members.labels, place);
    if (place == known)
        member->id = add_metric(all, place, LOOM_ABSENT);
    return sampler == LOOM_ABSENT || member->id == LOOM_ABSENT ? member->id
                                                               : add_metric(all, place, sampler);
}

void loom_definitions_note_time(struct loom_definitions *all, uint64_t time)
{
    if (time < all->first_ns || !all->last_ns)
        all->first_ns = time;
    if (time > all->last_ns)
        all->last_ns = time;
}

static OTF2_StringRef name_process(const struct loom_definitions *all, struct loom_archive *archive,
                                   uint32_t id)
{
    const struct loom_otf2_process *process = LOOM_AT(struct loom_otf2_process, all->processes, id);
    char text[64] = "Target";
    if (id < all->ranks)
        snprintf(text, sizeof text, "MPI Rank %" PRIu32,
                 loom_exporter_rank_at(archive->exporter, id));
    else if (process->pid == LOOM_UNKNOWN_ID)
        snprintf(text, sizeof text, "Unknown process");
    else if (process->folder_rank >= 0)
        snprintf(text, sizeof text, "Process %" PRIu64 " of rank %" PRIu32, process->pid,
                 loom_exporter_rank_at(archive->exporter, (uint32_t)process->folder_rank));
    else if (process->pid)
        snprintf(text, sizeof text, "Process %" PRIu64, process->pid);
    return loom_archive_string(archive, text);
}

/* Readers take a paradigm that has no definition for one that was not there. */
static void write_paradigm(const struct loom_definitions *all, struct loom_archive *archive)
{
    bool has_mpi = all->communicators.list.count;
    LOOM_EACH(struct loom_label, region, all->regions.labels)
        has_mpi |= region->kind == LOOM_LABEL_MPI;
    if (!has_mpi)
        return;
    OTF2_StringRef name = loom_archive_string(archive, "MPI");
    OTF2_AttributeValue pattern = {.stringRef = loom_archive_string(archive, "Comm ${id}")};
    LOOM_DEFINE(archive, Paradigm, OTF2_PARADIGM_MPI, name, OTF2_PARADIGM_CLASS_PROCESS);
    LOOM_DEFINE(archive, ParadigmProperty, OTF2_PARADIGM_MPI,
                OTF2_PARADIGM_PROPERTY_COMM_NAME_TEMPLATE, OTF2_TYPE_STRING, pattern);
}

static void write_system(const struct loom_definitions *all, struct loom_archive *archive)
{
    OTF2_StringRef machine = loom_archive_string(archive, "machine");
    OTF2_StringRef node = loom_archive_string(archive, "node");
    LOOM_DEFINE(archive, SystemTreeNode, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    LOOM_DEFINE(archive, SystemTreeNodeDomain, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    uint32_t id = 0;
    LOOM_EACH(struct loom_label, host, all->hosts.labels) {
        OTF2_StringRef name = loom_archive_string(archive, host->text);
        LOOM_DEFINE(archive, SystemTreeNode, ++id, name, node, 0);
        LOOM_DEFINE(archive, SystemTreeNodeDomain, id, OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    }

    uint32_t nowhere = id + 1;
    bool has_nowhere = false;
    LOOM_EACH(struct loom_otf2_process, process, all->processes)
        has_nowhere |= process->host == LOOM_ABSENT;
    if (has_nowhere) {
        OTF2_StringRef name = loom_archive_string(archive, "unknown");
        LOOM_DEFINE(archive, SystemTreeNode, nowhere, name, node, 0);
    }

    id = 0;
    LOOM_EACH(struct loom_otf2_process, process, all->processes) {
        OTF2_StringRef name = name_process(all, archive, id);
        uint32_t host = process->host == LOOM_ABSENT ? nowhere : (uint32_t)process->host + 1;
        LOOM_DEFINE(archive, LocationGroup, id++, name, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                    host LOOM_AND_SINCE_3(OTF2_UNDEFINED_LOCATION_GROUP));
    }
}

static void write_locations(const struct loom_definitions *all, struct loom_archive *archive)
{
    uint32_t id = 0;
    LOOM_EACH(struct loom_otf2_location, location, all->locations) {
        uint64_t pid = LOOM_AT(struct loom_otf2_process, all->processes, location->process)->pid;
        bool is_main = location->process < all->ranks ? id < all->ranks : location->tid == pid;
        bool is_thread = location->tid || id < all->ranks;
        char text[32];
        snprintf(text, sizeof text, "Thread %" PRIu32, location->tid);
        const char *thread = is_main ? "Master thread" : text;
        if (location->tid == LOOM_UNKNOWN_ID)
            thread = "Unknown thread";
        OTF2_StringRef name = loom_archive_string(archive, is_thread ? thread : "Sampler");
        LOOM_DEFINE(archive, Location, id++, name,
                    is_thread ? OTF2_LOCATION_TYPE_CPU_THREAD : OTF2_LOCATION_TYPE_METRIC,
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
        bool is_mpi = region->kind == LOOM_LABEL_MPI;
        /* Score-P's Python bindings make all their regions as the user's functions. */
        OTF2_Paradigm paradigm =
            region->kind == LOOM_LABEL_NATIVE ? OTF2_PARADIGM_COMPILER : OTF2_PARADIGM_USER;
        if (region->kind == LOOM_LABEL_SAMPLED)
            paradigm = OTF2_PARADIGM_SAMPLING;
        if (is_mpi)
            file = loom_archive_string(archive, "MPI");
        LOOM_DEFINE(archive, Region, id++, name, name, 0,
                    roles[is_mpi ? loom_mpi_role_of(region->text) : LOOM_WORK_OTHER],
                    is_mpi ? OTF2_PARADIGM_MPI : paradigm, OTF2_REGION_FLAG_NONE, file,
                    (uint32_t)region->line, 0);
    }
    id = 0;
    LOOM_EACH(struct loom_label, parameter, all->parameters.labels) {
        OTF2_StringRef name = loom_archive_string(archive, parameter->text);
        LOOM_DEFINE(archive, Parameter, id++, name, (OTF2_ParameterType)parameter->kind);
    }
}

static struct unit unit_of(const char *given)
{
    for (size_t i = 0; given && i < LOOM_COUNT(units); i++)
        if (strcmp(given, units[i].given) == 0)
            return units[i];
    return (struct unit){given, given ? given : "#", OTF2_BASE_DECIMAL, 0};
}

/* Each metric is a class of its own, so that one that was not counted can be left out of a reading.
 * A sampler's are also instances, for the process of its location. */
static void write_metrics(const struct loom_definitions *all, struct loom_archive *archive)
{
    const struct loom_label *members = all->members.labels.items;
    for (uint32_t id = 0; id < all->members.labels.count; id++) {
        OTF2_StringRef name = loom_archive_string(archive, members[id].text);
        struct unit unit = unit_of(members[id].file);
        OTF2_StringRef plain = loom_archive_string(archive, unit.plain);
        LOOM_DEFINE(archive, MetricMember, id, name, 0, OTF2_METRIC_TYPE_OTHER,
                    OTF2_METRIC_ACCUMULATED_START,
                    members[id].kind & METRIC_IS_REAL ? OTF2_TYPE_DOUBLE : OTF2_TYPE_INT64,
                    unit.base, unit.exponent, plain);
    }
    for (uint32_t id = 0; id < all->metrics.count; id++) {
        const struct metric *metric = LOOM_AT(struct metric, all->metrics, id);
        uint32_t member = (uint32_t)metric->member;
        bool is_sampled = members[member].kind & METRIC_IS_SAMPLED;
        if (metric->sampler == LOOM_ABSENT)
            LOOM_DEFINE(archive, MetricClass, id, 1, &member,
                        is_sampled ? OTF2_METRIC_ASYNCHRONOUS : OTF2_METRIC_SYNCHRONOUS,
                        is_sampled ? OTF2_RECORDER_KIND_ABSTRACT : OTF2_RECORDER_KIND_CPU);
        else
            LOOM_DEFINE(
                archive, MetricInstance, id, (uint32_t)members[member].id, metric->sampler,
                OTF2_SCOPE_LOCATION_GROUP,
                LOOM_AT(struct loom_otf2_location, all->locations, metric->sampler)->process);
    }
}

void loom_definitions_write(const struct loom_definitions *all, struct loom_archive *archive)
{
    const struct loom_exporter *clock = archive->exporter;
    uint64_t first = all->last_ns ? all->first_ns : clock->monotonic_ns;
    uint64_t length = all->last_ns - all->first_ns;
    LOOM_DEFINE(archive, ClockProperties, 1000000000, first,
                length LOOM_AND_SINCE_3(clock->realtime_ns
                                            ? clock->realtime_ns + first - clock->monotonic_ns
                                            : OTF2_UNDEFINED_TIMESTAMP));
    write_paradigm(all, archive);
    write_system(all, archive);
    write_locations(all, archive);
    write_names(all, archive);
    loom_contexts_write(&all->contexts, archive);
    write_metrics(all, archive);
    loom_otf2_communicators_write(&all->communicators, archive);
}

void loom_definitions_free(struct loom_definitions *all)
{
    loom_label_ids_free(&all->hosts);
    loom_list_free(&all->processes);
    loom_map_free(&all->by_pid);
    loom_contexts_free(&all->contexts);
    loom_list_free(&all->locations);
    loom_label_ids_free(&all->regions);
    loom_label_ids_free(&all->parameters);
    loom_label_ids_free(&all->members);
    loom_list_free(&all->metrics);
    loom_otf2_communicators_free(&all->communicators);
}
