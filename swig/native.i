/* profiler._native: the public C headers, as far as the Python package uses them.
 * python/profiler/_native.pyi declares the result. */
%module native

%begin %{
#define PY_SSIZE_T_CLEAN
%}

%{
#include "daemon/client.h"
#include "swig/columns.h"
#include "swig/convert.h"
#include "workload/events/catalogue.h"
%}

%include <stdint.i>
%include "swig/typemaps.i"

#define __attribute__(attributes)

%nodefaultctor;
%nothread;
%thread loom_catalogue_check;
%thread loom_catalogue_search;
%thread loom_client_close;
%thread loom_client_open;
%thread loom_client_receive;

/* Nothing is wrapped unless it is named here. */
%rename("$ignore") "";
%rename("%s", %$isenum) "";
%rename("%(strip:[LOOM_])s", regextarget=1) "^LOOM_(FAULT|STAGE|STATUS|ENDED|POLLING|COLUMN)_";
%rename("%(strip:[LOOM_])s", regextarget=1) "^LOOM_(MAX_EVENTS|SHORTEST_|LONGEST_)";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction) "^loom_(catalogue|columns)_";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_client_(open|receive|start|signal|stop|close)$";
%rename("%(strip:[loom_])s", regextarget=1, %$isfunction)
    "^loom_timeline_(new|stage|header|run|started|end|progress)$";

/* An opaque handle that Python owns. */
%define HANDLE(Name, type, constructor)
%rename(Name) type;
%rename("%s") type::~type;
%newobject constructor;
struct type {};
%extend type {
    ~type()
    {
        type##_free($self);
    }
}
%enddef

HANDLE(Client, loom_client, loom_client_open)
HANDLE(Timeline, loom_timeline, loom_timeline_new)

STRUCT_ARGUMENT(loom_request)
STRUCT_FILLED(loom_catalogue)
STRUCT_RESULT(loom_end)
STRUCT_RESULT(loom_header)
STRUCT_RESULT(loom_progress)
STRUCT_RESULT(loom_run)
STRUCT_RESULT(loom_started)

%include "workload/base/error.h"
%include "workload/record/records.h"
%include "workload/events/catalogue.h"
%include "workload/sampler/request.h"
%include "workload/analysis/timeline.h"
%include "daemon/client.h"
%include "swig/columns.h"
