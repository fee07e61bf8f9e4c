"""Which of mpi4py's methods are timed, in either spelling. Each version has only some of them."""

from __future__ import annotations

_POINT_TO_POINT = "send bsend ssend rsend psend recv precv sendrecv sendrecv_replace probe mprobe"
_COLLECTIVE = (
    "barrier bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv "
    "alltoallw reduce allreduce reduce_scatter reduce_scatter_block scan exscan agree flush_buffer "
    "neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv neighbor_alltoallw"
)
# They are collective too, so a rank can wait in them.
_CONSTRUCTORS = (
    "clone dup dup_with_info create create_group split split_type shrink create_cart create_graph "
    "create_dist_graph create_dist_graph_adjacent create_intercomm sub merge spawn spawn_multiple "
    "accept connect"
)


def _spellings(stems: str, *forms: str) -> frozenset[str]:
    names = [form.format(stem) for stem in stems.split() for form in forms]
    return frozenset([*names, *map(str.capitalize, names)])


#: Methods that return a request, a message or a communicator, which is then profiled too.
WITH_HANDLES = (
    _spellings(f"{_POINT_TO_POINT} {_COLLECTIVE}", "i{}", "{}_init")
    | _spellings(_CONSTRUCTORS, "{}", "i{}")
    | _spellings("mprobe", "{}")
)
OF_COMMUNICATORS = _spellings(f"{_POINT_TO_POINT} {_COLLECTIVE}", "{}") | WITH_HANDLES
OF_REQUESTS = _spellings(
    "wait test get_status start pready pready_range pready_list parrived", "{}"
)
#: Class methods that take a list of requests.
OF_LISTS = _spellings("wait test get_status_", "{}all", "{}any", "{}some") | {"Startall"}
#: Each with its name in the statistics, which is MPI's own.
OF_MESSAGES = {"Recv": "Mrecv", "recv": "mrecv", "Irecv": "Imrecv", "irecv": "imrecv"}
