"""What two ranks check about MPIProfiler. test_mpiprof_comm.py runs it under each mpi4py."""

import copy
import ctypes
import gc
import inspect
import json
import os
import pickle
import sys
import threading
import time
import traceback
import weakref
from array import array

CHECKS = []


def check(function):
    CHECKS.append(function)


def written(comm):
    with open(comm.write_statistics()) as file:
        return json.load(file)


def counts(comm):
    return {name: sums["count"] for name, sums in written(comm)["operations"].items()}


def ints(*values):
    return array("i", values)


def raises(kind, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


@check
def lower_case_methods_take_objects(comm, rank):
    if rank == 0:
        comm.send({"a": 1}, dest=1, tag=3)
        comm.ssend("b", 1)
    else:
        assert comm.probe(0, 3)
        assert [comm.recv(source=0, tag=3), comm.recv()] == [{"a": 1}, "b"]
    assert comm.sendrecv(rank, 1 - rank) == 1 - rank
    assert comm.bcast([rank], root=1) == [1]
    assert comm.reduce(rank + 1) == [3, None][rank]
    assert [comm.allreduce(rank + 1, op=MPI.MAX) for _ in range(3)] == [2] * 3
    assert comm.gather(rank) == [[0, 1], None][rank]
    assert comm.scatter(["x", "y"]) == "xy"[rank]
    assert comm.allgather(rank) == [0, 1]
    assert comm.alltoall([(rank, 0), (rank, 1)]) == [(0, rank), (1, rank)]
    assert (comm.scan(5), comm.exscan(5)) == [(5, None), (10, 5)][rank]
    comm.barrier()
    once = "sendrecv bcast reduce gather scatter allgather alltoall scan exscan barrier"
    own = [{"send": 1, "ssend": 1}, {"probe": 1, "recv": 2}][rank]
    assert counts(comm) == dict.fromkeys(once.split(), 1) | {"allreduce": 3} | own


@check
def upper_case_methods_take_buffers(comm, rank):
    one, two, mine = ints(0), ints(0, 0), ints(rank + 1)
    varied, both = [two, [1, 1]], ints(rank + 1, rank + 11)
    cases = {
        "Sendrecv": ((mine, 1 - rank, 0, one), one, [[2], [1]]),
        "Allreduce": ((mine, one), one, [[3], [3]]),
        "Reduce": ((mine, one), one, [[3], [0]]),
        "Scan": ((mine, one), one, [[1], [3]]),
        "Gather": ((mine, two), two, [[1, 2], [0, 0]]),
        "Gatherv": ((mine, varied), two, [[1, 2], [0, 0]]),
        "Scatter": ((both, one), one, [[1], [11]]),
        "Scatterv": (([both, [1, 1]], one), one, [[1], [11]]),
        "Allgather": ((mine, two), two, [[1, 2], [1, 2]]),
        "Allgatherv": ((mine, varied), two, [[1, 2], [1, 2]]),
        "Alltoall": ((both, two), two, [[1, 2], [11, 12]]),
        "Alltoallv": (([both, [1, 1]], varied), two, [[1, 2], [11, 12]]),
        "Reduce_scatter_block": ((both, one), one, [[3], [23]]),
        "Barrier": ((), one, [[0], [0]]),
    }
    called = []
    for name, (arguments, result, expected) in cases.items():
        for method in [name, f"I{name.lower()}"][: 1 if name == "Sendrecv" else 2]:
            one[0] = two[0] = two[1] = 0
            if request := getattr(comm, method)(*arguments):
                request.Wait()
            assert result.tolist() == expected[rank], method
            called.append(method)
    comm.Bcast(buf=mine, root=1)
    comm.Recv(one, 0) if rank else comm.Send(mine, 1)
    assert (mine[0], one[0]) == (2, 2 * rank)
    others = {"Wait": len(cases) - 1, "Bcast": 1, ["Send", "Recv"][rank]: 1}
    assert counts(comm) == dict.fromkeys(called, 1) | others


@check
def no_method_that_communicates_is_left_out(comm, rank):
    local = ("Get_", "Set_", "Is_", "Cart_", "Graph_", "Create_keyval", "Create_errhandler")
    others = "Abort Ack_failed Attach_buffer Call_errhandler Compare Delete_attr Detach_buffer "
    others += "Create_from_group Disconnect Free Free_keyval Join Revoke Shift "
    others += "f2py free fromhandle fromint py2f toint"
    cart = comm.Create_cart([2])
    untimed = {
        name
        for name in dir(MPI.Cartcomm)
        if callable(method := getattr(type(cart), name)) and type(method).__name__ != "Timed"
    }
    assert {name for name in untimed if not name.startswith(("_", *local))} <= set(others.split())


@check
def sites_have_their_line_and_their_times(comm, rank):
    def solve():
        for _ in range(2):
            time.sleep(0.02)
            comm.Barrier()
        comm.Barrier()
        return sys._getframe().f_lineno

    start = time.monotonic()
    comm = MPIProfiler(comm=MPI.COMM_WORLD)
    end = solve()
    content = written(comm)
    elapsed = time.monotonic() - start
    barrier = content["operations"]["Barrier"]
    looped, last = sorted(barrier["sites"], key=lambda site: site["line"])
    assert (content["rank"], content["size"]) == (rank, 2)
    assert (looped["file"], looped["function"]) == (__file__, "solve")
    assert [(s["line"], s["count"]) for s in (looped, last)] == [(end - 2, 2), (end - 1, 1)]
    assert 0 < looped["max_time"] < looped["total_time"]
    assert 0.04 <= looped["since_last_call"] < content["total_non_mpi_time"]
    assert abs(barrier["total_time"] - looped["total_time"] - last["total_time"]) < 1e-8
    assert abs(barrier["total_time"] - content["total_mpi_time"]) < 1e-8
    assert content["total_mpi_time"] + content["total_non_mpi_time"] <= elapsed
    assert pickle.loads(pickle.dumps(comm.statistics))["Barrier", ((__file__, end - 2),)] == {
        "count": 2,
        "durations": looped["total_time"],
        "since_last_call": looped["since_last_call"],
    }
    assert time.time() - comm.last_mpi_time > 0


@check
def waiting_is_time_inside_mpi(comm, rank):
    """The operator sleeps inside the call, so the bound holds however the ranks are scheduled."""

    def slowly(first, second):
        time.sleep(0.03)
        return comm.Get_size()

    comm.scan(1, slowly)
    assert rank == 0 or written(comm)["total_mpi_time"] >= 0.03


@check
def requests_give_objects_and_are_timed(comm, rank):
    def exchange():
        return [comm.irecv(source=1 - rank), comm.isend(("from", rank), 1 - rank)]

    expected, status = [("from", 1 - rank), None], MPI.Status()
    requests = exchange()
    assert all(isinstance(request, MPI.Request) for request in requests)
    assert [request.wait() for request in requests] == expected
    assert requests == [MPI.REQUEST_NULL] * 2
    assert [comm.wait(request, status=status) for request in exchange()] == expected
    assert comm.waitall(iter(exchange())) == expected
    assert MPI.Request.waitall(requests=exchange()) == expected
    assert comm.Waitall(exchange())
    assert MPI.Request.Waitall([MPI.Request(), *exchange()])
    assert MPI.Request.Testany(requests) == (MPI.UNDEFINED, True)
    assert requests[0].test() == (True, None)
    MPI.Request.Waitall([MPI.COMM_WORLD.Ibarrier()])
    raises(TypeError, MPI.Request.Waitall, [None])
    waits = {"wait": 4, "waitall": 2, "Waitall": 2, "Testany": 1, "test": 1}
    assert counts(comm) == {"irecv": 6, "isend": 6} | waits


@check
def a_request_keeps_its_buffer(comm, rank):
    buffer = array("i", [rank]) * 100_000
    alive, into = weakref.ref(buffer), array("i", [7]) * 100_000
    request = comm.Isend(buffer, 1 - rank)
    del buffer
    gc.collect()
    assert alive() is not None
    comm.Recv(into)
    request.Wait()
    assert alive() is None
    assert set(into) == {1 - rank}


@check
def persistent_requests_and_matched_probes(comm, rank):
    into = ints(7)
    requests = [comm.Recv_init(into, 1 - rank), comm.Send_init(ints(rank), 1 - rank)]
    assert isinstance(requests[0], MPI.Prequest)
    MPI.Prequest.Startall(requests)
    MPI.Prequest.Waitall(requests)
    for method in ("Start", "Wait", "Free"):
        for request in requests:
            getattr(request, method)()
    assert into[0] == 1 - rank
    assert comm.improbe(tag=9) is None
    sent = [MPI.COMM_WORLD.isend(word, 1 - rank) for word in "ab"]
    assert [comm.mprobe().recv(), comm.mprobe().irecv().wait()] == ["a", "b"]
    MPI.Request.waitall(sent)
    once = "Recv_init Send_init Startall Waitall improbe mrecv imrecv wait"
    assert counts(comm) == dict.fromkeys(once.split(), 1) | {"Start": 2, "Wait": 2, "mprobe": 2}


@check
def derived_communicators_are_profiled(comm, rank):
    alone = comm.Split(rank)
    inter = alone.Create_intercomm(0, comm, 1 - rank)
    cart = comm.Create_cart([2], periods=[True])
    later, request = comm.Idup()
    request.Wait()
    made = {
        MPI.Intracomm: [
            alone,
            comm.Dup(),
            comm.Clone(),
            later,
            inter.Merge(),
            comm.Create(comm.group),
        ],
        MPI.Intercomm: [inter, inter.Dup()],
        MPI.Cartcomm: [cart, cart.Sub([True]), MPIProfiler(cart.Dup())],
        MPI.Graphcomm: [comm.Create_graph([1, 2], [1, 0])],
        MPI.Distgraphcomm: [comm.Create_dist_graph_adjacent([1 - rank], [1 - rank])],
    }
    assert cart.neighbor_allgather(rank) == [1 - rank] * 2
    assert (cart.coords, inter.remote_size) == ([rank], 1)
    assert comm.Split(MPI.UNDEFINED) == MPI.COMM_NULL
    assert written(alone)["rank"] == rank
    for kind, communicators in made.items():
        for each in communicators:
            assert isinstance(each, kind)
            assert isinstance(each, MPIProfiler)
            assert type(each.comm) is kind
            each.barrier()
            each.Free()
            assert each == each.comm == MPI.COMM_NULL
    found = counts(comm)
    assert [found[name] for name in ("barrier", "Split", "Dup", "Wait")] == [13, 2, 3, 1]


@check
def it_is_a_real_communicator(comm, rank):
    assert isinstance(comm, MPI.Intracomm)
    assert comm == MPI.COMM_WORLD
    assert comm.comm is MPI.COMM_WORLD
    assert (comm.rank, comm.size, comm.Get_name()) == (rank, 2, "MPI_COMM_WORLD")
    size = ctypes.c_int()
    ctypes.CDLL(MPI.__file__).MPI_Comm_size(
        ctypes.c_void_p(MPI._handleof(comm)), ctypes.byref(size)
    )
    assert size.value == 2
    MPI.Win.Allocate(8, comm=comm).Free()
    assert (comm.Bcast.__name__, comm.Bcast.__doc__) == ("Bcast", MPI.Comm.Bcast.__doc__)
    assert inspect.unwrap(type(comm).Bcast) is MPI.Comm.Bcast
    assert "bcats" in str(raises(AttributeError, getattr, comm, "bcats"))
    assert "MPI.COMM_WORLD, not str" in str(raises(TypeError, MPIProfiler, "world"))
    assert counts(comm) == {}

    plain = MPI.COMM_WORLD.Dup()
    MPIProfiler(plain).Free()
    assert plain == MPI.COMM_NULL


@check
def a_call_that_fails_is_counted(comm, rank):
    assert raises(MPI.Exception, comm.Send, ints(1), 5).Get_error_class() == MPI.ERR_RANK
    raises(TypeError, comm.Bcast)
    comm.Barrier()
    assert counts(comm) == {"Send": 1, "Bcast": 1, "Barrier": 1}


@check
def copies_and_pickles(comm, rank):
    for same in (copy.copy(comm), copy.deepcopy([comm])[0], MPIProfiler(comm)):
        same.barrier()
    request = comm.Ibarrier()
    request.Wait()
    if MPI.Comm.__reduce__ is object.__reduce__:  # before mpi4py 4
        raises(TypeError, pickle.dumps, comm)
    else:
        restored = pickle.loads(pickle.dumps(comm))
        restored.barrier()
        assert counts(restored) == {"barrier": 1}
        assert pickle.loads(pickle.dumps(request)) == MPI.REQUEST_NULL
    assert counts(comm) == {"barrier": 3, "Ibarrier": 1, "Wait": 1}


@check
def subclasses_keep_their_methods(comm, rank):
    from mpi4py.util import pkl5

    class Doubling(MPI.Intracomm):
        def allreduce(self, value):
            return super().allreduce(value) * self.factor + (self.Barrier() or 0)

        def Ibarrier(self):
            self.pending = super().Ibarrier()
            return self.pending

    class Labelled(MPIProfiler):
        def __init__(self, comm, label):
            super().__init__(comm)
            self.label = label

        def bcast(self, value):
            return self.label, super().bcast(value)

    theirs = Doubling(MPI.COMM_WORLD)
    theirs.factor = 2
    doubling, labelled = MPIProfiler(theirs), Labelled(MPI.COMM_WORLD, "x")
    large = MPIProfiler(pkl5.Intracomm(MPI.COMM_WORLD))
    assert (doubling.allreduce(1), counts(doubling)) == (4, {"allreduce": 1})
    doubling.Ibarrier().Wait()
    assert doubling.pending == MPI.REQUEST_NULL
    assert (labelled.bcast(rank), counts(labelled)) == (("x", 0), {"bcast": 1})
    request = large.isend(rank, 1 - rank)
    assert (large.recv(), large.waitall([request])) == (1 - rank, [None])
    assert counts(large) == {"isend": 1, "recv": 1, "waitall": 1}


@check
def threads_lose_no_call_and_count_no_time_twice(comm, rank):
    def work(tag):
        for number in range(200):
            assert comm.sendrecv(number, 1 - rank, tag, recvtag=tag) == number

    start = time.monotonic()
    comm = MPIProfiler(MPI.COMM_WORLD)
    threads = [threading.Thread(target=work, args=[tag]) for tag in range(4)]
    for method in ("start", "join"):
        for thread in threads:
            getattr(thread, method)()
    content = written(comm)
    assert content["total_mpi_time"] + content["total_non_mpi_time"] <= time.monotonic() - start
    assert content["total_mpi_time"] <= content["operations"]["sendrecv"]["total_time"]
    assert counts(comm) == {"sendrecv": 800}


@check
def memory_stays_flat(comm, rank):
    def work(alone, times):
        for _ in range(times):
            exec(compile("alone.Ibarrier().Wait()", "made", "exec"), {"alone": alone})
        gc.collect()
        return sys.getallocatedblocks()

    alone = MPIProfiler(MPI.COMM_SELF)
    before = work(alone, 4096)
    assert work(alone, 4 * 4096) - before < 4096
    (site,) = written(alone)["operations"]["Wait"]["sites"]
    assert (site["file"], site["count"]) == ("made", 5 * 4096)
    kind = weakref.ref(type(alone))
    del alone
    gc.collect()
    assert kind() is None


@check
def files_get_the_names_given(comm, rank):
    os.makedirs("folder", exist_ok=True)
    cases = [
        ((), {}, f"mpiprof.stats.{rank}.json"),
        (("s{rank}.json",), {}, f"s{rank}.json"),
        ((f"own{rank}.json",), {}, f"own{rank}.json"),
        (("folder",), {}, f"folder/mpiprof.stats.{rank}.json"),
        (("a.", ".txt"), {}, f"a.{rank}.txt"),
        (("b_",), {}, f"b_{rank}.out"),
        ((), {"prefix": "c"}, f"c{rank}.out"),
        ((), {"suffix": ".json"}, f"MPIprofile.{rank}.json"),
    ]
    for arguments, keywords, name in cases * 2:
        assert comm.write_statistics(*arguments, **keywords) == os.path.realpath(name)
        with open(name) as file:
            assert json.load(file)["rank"] == rank
    assert "No such file" in str(raises(RuntimeError, comm.write_statistics, "absent/x.json"))
    assert "no plain file" in str(raises(RuntimeError, comm.write_statistics, "/dev/null"))
    comm.barrier()
    assert not [name for name in os.listdir() if name.startswith(".")]


if __name__ == "__main__":
    from mpi4py import MPI

    from mpiprof import MPIProfiler

    for function in CHECKS:
        try:
            function(MPIProfiler(MPI.COMM_WORLD), MPI.COMM_WORLD.rank)
        except Exception:  # noqa: BLE001 - the other rank would wait for ever.
            traceback.print_exc()
            MPI.COMM_WORLD.Abort(1)
        MPI.COMM_WORLD.Barrier()
        if MPI.COMM_WORLD.rank == 0:
            print(function.__name__, flush=True)
