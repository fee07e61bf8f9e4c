#include "workload/export/otf2/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/export/escape.h"

/* A reader holds one chunk for each location, and each is filled once when it is closed. */
#define CHUNK_BYTES OTF2_CHUNK_SIZE_MIN

/* A parameter may have a new text each time. */
#define MOST_RECENT_STRINGS 16384

/* libotf2 has one handler for the process, and tells some failures to that alone. */
static _Thread_local OTF2_ErrorCode first_failure;
static _Thread_local int first_errno;

static OTF2_ErrorCode on_error(void *context, const char *file, uint64_t line, const char *function,
                               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)context, (void)file, (void)line, (void)function, (void)format, (void)arguments;
    if (code > OTF2_SUCCESS && first_failure == OTF2_SUCCESS) {
        first_failure = code;
        first_errno = errno;
    }
    return code;
}

bool loom_archive_check(struct loom_archive *archive, OTF2_ErrorCode code)
{
    if (first_failure != OTF2_SUCCESS)
        code = first_failure;
    if (code != OTF2_SUCCESS) {
        bool is_of_system = first_errno && code >= OTF2_ERROR_E2BIG && code <= OTF2_ERROR_EXDEV;
        archive->is_broken = true;
        loom_exporter_fail(archive->exporter, is_of_system ? first_errno : EIO,
                           is_of_system ? NULL : OTF2_Error_GetDescription(code));
    }
    return !archive->exporter->error.code;
}

static bool check_handle(struct loom_archive *archive, const void *handle)
{
    return loom_archive_check(archive, handle ? OTF2_SUCCESS : OTF2_ERROR_MEM_ALLOC_FAILED);
}

static OTF2_FlushType on_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                               void *caller, bool is_final)
{
    (void)type, (void)location, (void)caller, (void)is_final;
    const struct loom_archive *archive = context;
    return archive->exporter->error.code ? OTF2_NO_FLUSH : OTF2_FLUSH;
}

struct chunk {
    bool is_taken;
    _Alignas(max_align_t) char bytes[];
};

/* Each writer has one chunk. Refusing a second makes libotf2 write out the first, where it would
 * otherwise collect 128 MiB. */
static void *take_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **own,
                        uint64_t size)
{
    (void)context, (void)type, (void)location;
    struct chunk *chunk = *own;
    if (chunk && chunk->is_taken)
        return NULL;
    if (!chunk)
        *own = chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->is_taken = true;
    return chunk->bytes;
}

static void return_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **own,
                         bool is_final)
{
    (void)context, (void)type, (void)location;
    struct chunk *chunk = *own;
    if (chunk)
        chunk->is_taken = false;
    if (is_final) {
        free(chunk);
        *own = NULL;
    }
}

void loom_archive_open(struct loom_archive *archive, struct loom_exporter *exporter,
                       const char *folder)
{
    /* With no callback after a flush, the trace gets no records of flushes. */
    static const OTF2_FlushCallbacks flushing = {on_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {take_chunk, return_chunk};
    archive->exporter = exporter;
    archive->folder = folder;
    archive->model = OTF2_UNDEFINED_LOCATION;
    first_failure = OTF2_SUCCESS;
    first_errno = 0;
    OTF2_Error_RegisterCallback(on_error, NULL);
    /* The group of all ranks has to fit into one chunk, at ten bytes for each. */
    uint64_t for_definitions = CHUNK_BYTES * (1 + exporter->rank_count / (CHUNK_BYTES / 10));
    if (for_definitions > OTF2_CHUNK_SIZE_MAX)
        for_definitions = OTF2_CHUNK_SIZE_MAX;
    OTF2_Archive *handle = archive->handle =
        OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, CHUNK_BYTES, for_definitions,
                          OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (check_handle(archive, handle) &&
        loom_archive_check(archive, OTF2_Archive_SetFlushCallbacks(handle, &flushing, archive)) &&
        loom_archive_check(archive, OTF2_Archive_SetMemoryCallbacks(handle, &memory, NULL)) &&
        loom_archive_check(archive, OTF2_Archive_SetSerialCollectiveCallbacks(handle)) &&
        loom_archive_check(archive, OTF2_Archive_SetCreator(handle, "perfloom")) &&
        loom_archive_check(archive, OTF2_Archive_OpenEvtFiles(handle)) &&
        loom_archive_check(archive, OTF2_Archive_OpenDefFiles(handle))) {
        archive->definitions = OTF2_Archive_GetGlobalDefWriter(handle);
        check_handle(archive, archive->definitions);
    }
    /* Readers take the first string for the empty one. */
    loom_archive_string(archive, "");
}

OTF2_StringRef loom_archive_bytes(struct loom_archive *archive, const char *text, size_t size)
{
    struct loom_label_ids *recent = &archive->recent_strings;
    if (recent->labels.count >= MOST_RECENT_STRINGS)
        loom_label_ids_free(recent);
    archive->text.size = 0;
    loom_escape(&archive->text, text, size);
    loom_bytes_append(&archive->text, "", 1);
    size_t known = recent->labels.count;
    size_t place =
        archive->text.failed
            ? LOOM_ABSENT
            : loom_label_ids_add(recent, &(struct loom_label){0, (char *)archive->text.data});
    loom_exporter_require(archive->exporter, place != LOOM_ABSENT);
    if (archive->exporter->error.code)
        return OTF2_UNDEFINED_STRING;
    struct loom_label *label = LOOM_AT(struct loom_label, recent->labels, place);
    if (place == known) {
        label->id = archive->string_count;
        loom_archive_check(archive,
                           OTF2_GlobalDefWriter_WriteString(archive->definitions,
                                                            archive->string_count++, label->text));
    }
    return (OTF2_StringRef)label->id;
}

OTF2_StringRef loom_archive_string(struct loom_archive *archive, const char *text)
{
    /* Escaped, it has to fit into a chunk. */
    return loom_archive_bytes(archive, text, text ? strnlen(text, CHUNK_BYTES / 8) : 0);
}

static bool name_definitions(const struct loom_archive *archive, OTF2_LocationRef id,
                             char path[PATH_MAX])
{
    return id != OTF2_UNDEFINED_LOCATION &&
           snprintf(path, PATH_MAX, "%s/traces/%" PRIu64 ".def", archive->folder, id) < PATH_MAX;
}

/* Readers open a location's own definitions, though it has none. Those files are all alike, and for
 * each that it writes, libotf2 clears a chunk and searches all locations. */
static bool define_nothing(struct loom_archive *archive, OTF2_LocationRef id)
{
    char model[PATH_MAX];
    char path[PATH_MAX];
    if (name_definitions(archive, archive->model, model) && name_definitions(archive, id, path) &&
        link(model, path) == 0)
        return true;
    archive->model = id;
    OTF2_DefWriter *own = OTF2_Archive_GetDefWriter(archive->handle, id);
    return check_handle(archive, own) &&
           loom_archive_check(archive, OTF2_Archive_CloseDefWriter(archive->handle, own));
}

OTF2_EvtWriter *loom_archive_begin_location(struct loom_archive *archive, OTF2_LocationRef id)
{
    if (archive->exporter->error.code || !define_nothing(archive, id))
        return NULL;
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive->handle, id);
    return check_handle(archive, writer) ? writer : NULL;
}

uint64_t loom_archive_end_location(struct loom_archive *archive, OTF2_EvtWriter *writer)
{
    uint64_t events = 0;
    if (!archive->exporter->error.code &&
        loom_archive_check(archive, OTF2_EvtWriter_GetNumberOfEvents(writer, &events)))
        loom_archive_check(archive, OTF2_Archive_CloseEvtWriter(archive->handle, writer));
    return events;
}

void loom_archive_close(struct loom_archive *archive)
{
    OTF2_Archive *handle = archive->handle;
    archive->handle = NULL;
    if (handle && !archive->exporter->error.code &&
        loom_archive_check(archive, OTF2_Archive_CloseEvtFiles(handle)))
        loom_archive_check(archive, OTF2_Archive_CloseDefFiles(handle));
    /* After a failed write, libotf2 has freed the file's buffer, and closing would free it again.
     * Such an archive is left as it is. */
    if (handle && !archive->is_broken)
        loom_archive_check(archive, OTF2_Archive_Close(handle));
    loom_label_ids_free(&archive->recent_strings);
    loom_bytes_free(&archive->text);
}
