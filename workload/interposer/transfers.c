/* One-sided communication, files and the send buffer. They have bytes, but no messages. */
#include "workload/interposer/requests.h"

static void moved(struct loom_mpi_call *call, uint64_t out, uint64_t in)
{
    *loom_mpi_message(call) = (struct loom_message){
        .kind = LOOM_MPI_TRANSFER, .peer = LOOM_MPI_NOBODY, .bytes = out, .received = in};
}

static void accessed(struct loom_mpi_call *call, int rank, uint64_t out, uint64_t in)
{
    if (rank != MPI_PROC_NULL)
        moved(call, out, in);
}

/* With MPI_NO_OP the operand is ignored, and may be anything. */
static uint64_t operand(MPI_Op op, MPI_Count count, MPI_Datatype type)
{
    return op == MPI_NO_OP ? 0 : loom_mpi_bytes(count, type);
}

/* clang-format off */
#define BLOCKING LOOM_WRAP
/* Such a request may have the handle that sends share, and must not take their turn. */
#define IMMEDIATE(name, suffix, parameters, arguments, effect)                                     \
    LOOM_WRAP(name, suffix, (LOOM_SPREAD parameters, MPI_Request *request),                        \
              (LOOM_SPREAD arguments, request), {                                                  \
        effect;                                                                                    \
        loom_mpi_issue(&call, *request, NULL, 0);                                                  \
    })

#define DETACH(suffix, Count, Offset, name)                                                        \
    LOOM_TIME(name, suffix, (void *address, Count *size), (address, size))
LOOM_EACH_WIDTH(DETACH, Buffer_detach)

#define CREATE(suffix, Count, Offset, name)                                                        \
    LOOM_TIME(name, suffix,                                                                        \
              (void *base, MPI_Aint size, Offset unit, MPI_Info info, MPI_Comm comm,               \
               MPI_Win *win),                                                                      \
              (base, size, unit, info, comm, win))
#define ALLOCATE(suffix, Count, Offset, name)                                                      \
    LOOM_TIME(name, suffix,                                                                        \
              (MPI_Aint size, Offset unit, MPI_Info info, MPI_Comm comm, void *base,               \
               MPI_Win *win),                                                                      \
              (size, unit, info, comm, base, win))
LOOM_EACH_WIDTH(CREATE, Win_create)
LOOM_EACH_WIDTH(ALLOCATE, Win_allocate)
LOOM_EACH_WIDTH(ALLOCATE, Win_allocate_shared)
LOOM_TIME(Win_create_dynamic, , (MPI_Info info, MPI_Comm comm, MPI_Win *win), (info, comm, win))
LOOM_TIME(Win_free, , (MPI_Win *win), (win))

#define ON_WINDOW(name) LOOM_TIME(name, , (MPI_Win win), (win))
#define WITH_NUMBER(name) LOOM_TIME(name, , (int number, MPI_Win win), (number, win))
ON_WINDOW(Win_complete)
ON_WINDOW(Win_wait)
ON_WINDOW(Win_unlock_all)
ON_WINDOW(Win_flush_all)
ON_WINDOW(Win_flush_local_all)
ON_WINDOW(Win_sync)
WITH_NUMBER(Win_fence)
WITH_NUMBER(Win_lock_all)
WITH_NUMBER(Win_unlock)
WITH_NUMBER(Win_flush)
WITH_NUMBER(Win_flush_local)
LOOM_TIME(Win_start, , (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
LOOM_TIME(Win_post, , (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
LOOM_TIME(Win_test, , (MPI_Win win, int *flag), (win, flag))
LOOM_TIME(Win_lock, , (int type, int rank, int mode, MPI_Win win), (type, rank, mode, win))

#define TRANSFER(suffix, Count, Offset, form, name, Buffer, puts)                                  \
    form(name, suffix,                                                                             \
         (Buffer *buffer, Count count, MPI_Datatype type, int rank, MPI_Aint at, Count far_count,  \
          MPI_Datatype far_type, MPI_Win win),                                                     \
         (buffer, count, type, rank, at, far_count, far_type, win),                                \
         accessed(&call, rank, puts ? loom_mpi_bytes(count, type) : 0,                             \
                  puts ? 0 : loom_mpi_bytes(count, type)))
#define ACCUMULATE(suffix, Count, Offset, form, name)                                              \
    form(name, suffix,                                                                             \
         (const void *buffer, Count count, MPI_Datatype type, int rank, MPI_Aint at,               \
          Count far_count, MPI_Datatype far_type, MPI_Op op, MPI_Win win),                         \
         (buffer, count, type, rank, at, far_count, far_type, op, win),                            \
         accessed(&call, rank, operand(op, count, type), 0))
#define GET_ACCUMULATE(suffix, Count, Offset, form, name)                                          \
    form(name, suffix,                                                                             \
         (const void *out, Count out_count, MPI_Datatype out_type, void *in, Count in_count,       \
          MPI_Datatype in_type, int rank, MPI_Aint at, Count far_count, MPI_Datatype far_type,     \
          MPI_Op op, MPI_Win win),                                                                 \
         (out, out_count, out_type, in, in_count, in_type, rank, at, far_count, far_type, op,      \
          win),                                                                                    \
         accessed(&call, rank, operand(op, out_count, out_type),                                   \
                  loom_mpi_bytes(in_count, in_type)))
LOOM_EACH_WIDTH(TRANSFER, BLOCKING, Put, const void, true)
LOOM_EACH_WIDTH(TRANSFER, IMMEDIATE, Rput, const void, true)
LOOM_EACH_WIDTH(TRANSFER, BLOCKING, Get, void, false)
LOOM_EACH_WIDTH(TRANSFER, IMMEDIATE, Rget, void, false)
LOOM_EACH_WIDTH(ACCUMULATE, BLOCKING, Accumulate)
LOOM_EACH_WIDTH(ACCUMULATE, IMMEDIATE, Raccumulate)
LOOM_EACH_WIDTH(GET_ACCUMULATE, BLOCKING, Get_accumulate)
LOOM_EACH_WIDTH(GET_ACCUMULATE, IMMEDIATE, Rget_accumulate)
LOOM_WRAP(Fetch_and_op, ,
          (const void *out, void *in, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op,
           MPI_Win win),
          (out, in, type, rank, at, op, win),
          accessed(&call, rank, operand(op, 1, type), loom_mpi_bytes(1, type)))
LOOM_WRAP(Compare_and_swap, ,
          (const void *out, const void *expected, void *in, MPI_Datatype type, int rank,
           MPI_Aint at, MPI_Win win),
          (out, expected, in, type, rank, at, win),
          accessed(&call, rank, loom_mpi_bytes(2, type), loom_mpi_bytes(1, type)))

/* An MPI can be built without files. */
#ifdef MPI_MODE_RDONLY
LOOM_TIME(File_open, , (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file),
          (comm, name, mode, info, file))
LOOM_TIME(File_close, , (MPI_File *file), (file))
LOOM_TIME(File_delete, , (const char *name, MPI_Info info), (name, info))
LOOM_TIME(File_sync, , (MPI_File file), (file))
LOOM_TIME(File_set_size, , (MPI_File file, MPI_Offset size), (file, size))
LOOM_TIME(File_preallocate, , (MPI_File file, MPI_Offset size), (file, size))
LOOM_TIME(File_set_info, , (MPI_File file, MPI_Info info), (file, info))
LOOM_TIME(File_set_atomicity, , (MPI_File file, int flag), (file, flag))
LOOM_TIME(File_seek_shared, , (MPI_File file, MPI_Offset at, int whence), (file, at, whence))
LOOM_TIME(File_set_view, ,
          (MPI_File file, MPI_Offset at, MPI_Datatype unit, MPI_Datatype layout, const char *form,
           MPI_Info info),
          (file, at, unit, layout, form, info))

/* A write has the bytes that it was given. A read may end early, so it has those of its status. */
#define WRITTEN moved(&call, loom_mpi_bytes(count, type), 0)
#define WRITE(name, suffix, parameters, arguments)                                                 \
    LOOM_WRAP(name, suffix, (LOOM_SPREAD parameters, MPI_Status *status),                          \
              (LOOM_SPREAD arguments, status), WRITTEN)
#define WRITE_BEGIN(name, suffix, parameters, arguments)                                           \
    LOOM_WRAP(name, suffix, parameters, arguments, WRITTEN)
#define WRITE_LATER(name, suffix, parameters, arguments)                                           \
    IMMEDIATE(name, suffix, parameters, arguments, WRITTEN)
#define READ(name, suffix, parameters, arguments)                                                  \
    LOOM_WITH_STATUS(name, suffix, (LOOM_SPREAD parameters, MPI_Status *status),                   \
                     (LOOM_SPREAD arguments, status), moved(&call, 0, loom_mpi_bytes_of(status)))
#define READ_BEGIN LOOM_TIME
#define READ_LATER(name, suffix, parameters, arguments)                                            \
    LOOM_WRAP(name, suffix, (LOOM_SPREAD parameters, MPI_Request *request),                        \
              (LOOM_SPREAD arguments, request), loom_mpi_issue(&call, *request, &reading, 1))
static const struct loom_message reading = {.kind = LOOM_MPI_TRANSFER, .peer = LOOM_MPI_NOBODY};

#define HERE(form, name, suffix, Count, Buffer)                                                    \
    form(name, suffix, (MPI_File file, Buffer *buffer, Count count, MPI_Datatype type),            \
         (file, buffer, count, type))
#define AT(form, name, suffix, Count, Buffer)                                                      \
    form(name, suffix,                                                                             \
         (MPI_File file, MPI_Offset at, Buffer *buffer, Count count, MPI_Datatype type),           \
         (file, at, buffer, count, type))
#define ACCESS(suffix, Count, Offset, form, verb, Buffer)                                          \
    HERE(form, File_##verb, suffix, Count, Buffer)                                                 \
    HERE(form, File_##verb##_all, suffix, Count, Buffer)                                           \
    HERE(form, File_##verb##_shared, suffix, Count, Buffer)                                        \
    HERE(form, File_##verb##_ordered, suffix, Count, Buffer)                                       \
    HERE(form##_BEGIN, File_##verb##_all_begin, suffix, Count, Buffer)                             \
    HERE(form##_BEGIN, File_##verb##_ordered_begin, suffix, Count, Buffer)                         \
    HERE(form##_LATER, File_i##verb, suffix, Count, Buffer)                                        \
    HERE(form##_LATER, File_i##verb##_all, suffix, Count, Buffer)                                  \
    HERE(form##_LATER, File_i##verb##_shared, suffix, Count, Buffer)                               \
    AT(form, File_##verb##_at, suffix, Count, Buffer)                                              \
    AT(form, File_##verb##_at_all, suffix, Count, Buffer)                                          \
    AT(form##_BEGIN, File_##verb##_at_all_begin, suffix, Count, Buffer)                            \
    AT(form##_LATER, File_i##verb##_at, suffix, Count, Buffer)                                     \
    AT(form##_LATER, File_i##verb##_at_all, suffix, Count, Buffer)
#define READ_END(name) READ(name, , (MPI_File file, void *buffer), (file, buffer))
#define WRITE_END(name)                                                                            \
    LOOM_TIME(name, , (MPI_File file, const void *buffer, MPI_Status *status),                     \
              (file, buffer, status))
LOOM_EACH_WIDTH(ACCESS, READ, read, void)
LOOM_EACH_WIDTH(ACCESS, WRITE, write, const void)
READ_END(File_read_all_end)
READ_END(File_read_at_all_end)
READ_END(File_read_ordered_end)
WRITE_END(File_write_all_end)
WRITE_END(File_write_at_all_end)
WRITE_END(File_write_ordered_end)
#endif
/* clang-format on */
