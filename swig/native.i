/* profiler._native: the public C headers, as far as the Python package uses them.
 * python/profiler/_native.pyi declares the result. */
%module native

%begin %{
#define PY_SSIZE_T_CLEAN
%}

%{
#include "daemon/client/client.h"
#include "daemon/client/status.h"
#include "swig/columns.h"
#include "swig/convert.h"
#include "swig/groups.h"
#include "swig/cpython/regions/at_exit.h"
#include "workload/in_process/live_totals.h"
#include "swig/profiles.h"
#include "swig/cpython/regions/region.h"
#include "swig/cpython/tracer/tracer.h"
#include "swig/trees.h"
#include "workload/analysis/stacks/call_paths.h"
#include "workload/analysis/stacks/hotspots.h"
#include "workload/analysis/stacks/profile.h"
#include "workload/analysis/stream/replay.h"
#include "workload/analysis/stacks/region_filter.h"
#include "workload/analysis/marks/reader.h"
#include "workload/analysis/mpi/traffic.h"
#include "workload/export/html/digest.h"
#include "workload/events/catalogue.h"
#include "workload/events/libpfm_lock.h"
#include "workload/probe/probe.h"
#include "workload/record/folder.h"
%}

%init %{
loom_libpfm_use_lock(loom_probe_libpfm_lock());
%}

%include <stdint.i>
%include "swig/typemaps.i"

#define __attribute__(attributes)

%nodefaultctor;
%nothread;
%thread loom_catalogue_check;
%thread loom_catalogue_search;
%thread loom_client_call;
%thread loom_client_close;
%thread loom_client_open;
%thread loom_client_receive;
%thread loom_replay_read;
%thread loom_service_ask;
%thread loom_mark_reader_read;
%thread loom_traffic_finish;

/* Nothing is wrapped unless it is named here. */
%rename("$ignore") "";
%rename("%s", %$isenum) "";
%rename("%(strip:[LOOM_])s", regextarget=1) "^LOOM_(FAULT|STAGE|STATUS|ENDED|POLLING|COLUMN|MESSAGE|LABEL|PATH|UNWINDING|CODE)_";
%rename("%(strip:[LOOM_])s", regextarget=1) "^LOOM_(MAX_EVENTS|MAX_JOB|MAX_STACK|SMALLEST_|SHORTEST_|LONGEST_)";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(at_exit|catalogue|columns|groups|region|service|tracer|trees)_";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(live_totals_(open|report|stop)|mark_reader_(open|align|read)|traffic_(open|watch|deliver|finish))$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(exporter_(open_.*|.*_ranks?|.*_folder|check|take_.*|remark|finish|close))$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_client_(open|call|receive|start|signal|stop|hold|is_holding|close)$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(timeline_(new|record|stage|facts)|recording_(open|check|close)|replay_(open|read))$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(trace_selection_(new|drop_threads|add_thread|.*_region)|(mark_reader|timeline|profile)_select)$";
%rename(digest_of) loom_digest_of;
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(cut_operations_(new|watch|finish)|exporter_leave_out)$";
%rename(remedy) loom_remedy;
%rename(masked) loom_python_masked;
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction) "^loom_folder_(make_way|put_in_place|remove)$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(profile_(new|end_folder|dump|restore)|timeline_keep_stacks)$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(subset_(new|of_tasks|between|extent|legend)|region_filter_(new|finder|select))$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction) "^loom_region_finder_(watch|add_endless)$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_(hotspots_(new|functions|tree|relate|callers|place)|call_paths_(new|slice|watch|check))$";

/* An opaque handle that Python owns. */
%define HANDLE(Name, type, constructor)
%rename(Name) type;
%rename("%s") type::~type;
%newobject constructor;
%typemap(check) struct type *, const struct type * {
    if (!$1)
        SWIG_exception_fail(SWIG_TypeError, "a handle is required, not None");
}
struct type {};
%extend type {
    ~type()
    {
        type##_free($self);
    }
}
%enddef

HANDLE(CallPaths, loom_call_paths, loom_call_paths_new)
HANDLE(Client, loom_client, loom_client_open)
%newobject loom_client_call;
HANDLE(Exporter, loom_exporter, loom_exporter_open_call_trees)
%newobject loom_exporter_open_digest;
%newobject loom_exporter_open_folded;
%newobject loom_exporter_open_null;
%newobject loom_exporter_open_otf2;
%newobject loom_exporter_open_perfetto;
%newobject loom_exporter_open_pprof;
HANDLE(LiveTotals, loom_live_totals, loom_live_totals_open)
%apply SWIGTYPE *DISOWN { struct loom_live_totals *given_live };
HANDLE(Hotspots, loom_hotspots, loom_hotspots_new)
HANDLE(Profile, loom_profile, loom_profile_new)
HANDLE(Recording, loom_recording, loom_recording_open)
HANDLE(Replay, loom_replay, loom_replay_open)
HANDLE(RegionFilter, loom_region_filter, loom_region_filter_new)
HANDLE(Subset, loom_subset, loom_subset_new)
%newobject loom_region_filter_select;
%newobject loom_subset_between;
%newobject loom_subset_of_tasks;
HANDLE(MarkReader, loom_mark_reader, loom_mark_reader_open)
HANDLE(CutOperations, loom_cut_operations, loom_cut_operations_new)
HANDLE(Selection, loom_trace_selection, loom_trace_selection_new)
HANDLE(Timeline, loom_timeline, loom_timeline_new)
HANDLE(Traffic, loom_traffic, loom_traffic_open)

STRUCT_ARGUMENT(loom_alignment)
STRUCT_ARGUMENT(loom_alignments)
STRUCT_ARGUMENT(loom_call)
STRUCT_ARGUMENT(loom_destination)
STRUCT_ARGUMENT(loom_facts)
STRUCT_ARGUMENT(loom_ids)
STRUCT_ARGUMENT(loom_probe_settings)
STRUCT_ARGUMENT(loom_request)
STRUCT_FILLED(loom_branches)
STRUCT_FILLED(loom_catalogue)
STRUCT_FILLED(loom_mark_batch)
STRUCT_FILLED(loom_flows)
STRUCT_FILLED(loom_placed_samples)
STRUCT_FILLED(loom_process_regions)
STRUCT_FILLED(loom_relations)
STRUCT_FILLED(loom_service_status)
STRUCT_RESULT(loom_branches)
STRUCT_RESULT(loom_digest)
STRUCT_RESULT(loom_extent)
STRUCT_RESULT(loom_facts)
STRUCT_RESULT(loom_legend)

%include "workload/base/error.h"
%include "workload/record/stack_records.h"
%include "workload/record/records.h"
%include "workload/record/folder.h"
%include "workload/events/catalogue.h"
%include "workload/sampler/request.h"
%include "workload/record/recording.h"
%include "workload/analysis/rows/facts.h"
%include "workload/analysis/marks/selection.h"
%include "workload/analysis/stacks/profile.h"
%include "workload/analysis/stream/timeline.h"
%include "workload/analysis/stream/replay.h"
%include "workload/analysis/marks/reader.h"
%include "workload/analysis/marks/region_finder.h"
%include "workload/analysis/mpi/traffic.h"
%include "workload/analysis/mpi/cut_operations.h"
%include "workload/analysis/stacks/subset.h"
%include "workload/analysis/stacks/region_filter.h"
%include "workload/analysis/stacks/hotspots.h"
%include "workload/analysis/stacks/call_paths.h"
%include "workload/export/exporter.h"
%include "workload/export/call_trees.h"
%include "workload/export/html/digest.h"
%include "daemon/client/protocol.h"
%include "daemon/client/status.h"
%include "daemon/client/client.h"
%include "swig/columns.h"
%include "swig/convert.h"
%include "swig/groups.h"
%include "workload/in_process/live_totals.h"
%include "swig/cpython/regions/at_exit.h"
%include "swig/profiles.h"
%include "swig/cpython/regions/region.h"
%include "swig/cpython/tracer/tracer.h"
%include "swig/trees.h"
