/* The least that writing calls with libotf2 can cost: otf2_loop FOLDER CALLS default|reuse.
 * With "reuse", the library gets one small chunk again and again, instead of its own 128 MiB. */
#include <otf2/otf2.h>
#include <stdlib.h>
#include <string.h>

static OTF2_FlushType on_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                               void *caller, bool is_final)
{
    (void)context, (void)type, (void)location, (void)caller, (void)is_final;
    return OTF2_FLUSH;
}

static void *take(void *context, OTF2_FileType type, OTF2_LocationRef location, void **own,
                  uint64_t size)
{
    (void)context, (void)type, (void)location;
    return *own ? NULL : (*own = malloc(size));
}

static void give_back(void *context, OTF2_FileType type, OTF2_LocationRef location, void **own,
                      bool is_final)
{
    (void)context, (void)type, (void)location, (void)is_final;
    free(*own);
    *own = NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    static const OTF2_FlushCallbacks flushing = {on_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {take, give_back};
    bool reuses = strcmp(argv[3], "reuse") == 0;
    uint64_t chunk = reuses ? OTF2_CHUNK_SIZE_MIN : (uint64_t)1 << 20;
    OTF2_Archive *archive = OTF2_Archive_Open(argv[1], "traces", OTF2_FILEMODE_WRITE, chunk, chunk,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    if (reuses)
        OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, 0);
    uint64_t calls = strtoull(argv[2], NULL, 10);
    for (uint64_t i = 0; i < calls; i++)
        if (OTF2_EvtWriter_Enter(writer, NULL, 100 * i + 1, 1) != OTF2_SUCCESS ||
            OTF2_EvtWriter_Leave(writer, NULL, 100 * i + 51, 1) != OTF2_SUCCESS)
            return 1;
    OTF2_Archive_CloseEvtWriter(archive, writer);
    OTF2_Archive_CloseEvtFiles(archive);
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
