/* The probe, from many threads. */
#include <cstring>
#include <filesystem>
#include <map>

#include "tests/unit/support.h"
#include "tests/unit/threads.h"
#include "workload/probe/perfloom.h"

extern "C" {
#include "tests/unit/marking.h"
#include "workload/analysis/marks/reader.h"
#include "workload/in_process/live_totals.h"
}

namespace
{

using Calls = std::map<std::string, uint64_t>;

enum class Kind { PROCESS_COUNTS, THREAD_COUNTS, CALLS, FOLDED_CALLS, CALLS_WITH_COUNTS };

bool has_calls(Kind kind)
{
    return kind != Kind::PROCESS_COUNTS && kind != Kind::THREAD_COUNTS;
}

void mark_everything()
{
    perfloom::region outer("region");
    mark_python_call("app:function");
    mark_native_call();
    mark_mpi_call();
}

/* What that many rounds of the above come to. */
Calls everything(Kind kind, uint64_t rounds)
{
    Calls calls = {{"region", rounds}, {"MPI_Send", rounds}};
    if (has_calls(kind))
        calls["app:function"] = calls["native_function"] = rounds;
    return calls;
}

void add_calls(Calls &calls, const loom_process_regions &process)
{
    EXPECT_EQ(strings_of(process.problems), Strings{});
    for (const loom_list &list : {process.regions, process.functions})
        for (const loom_region &region : items<loom_region>(list))
            calls[region.name] += region.calls;
}

/* A running probe, with a recording of its own. */
class Probe
{
  public:
    explicit Probe(Kind kind) : folder(testing::TempDir() + "probe-XXXXXX")
    {
        EXPECT_NE(mkdtemp(folder.data()), nullptr);
        path = folder + "/run.loom";
        loom_probe_settings settings{};
        settings.is_wanted = settings.has_mpi = true;
        settings.per_thread = kind != Kind::PROCESS_COUNTS;
        settings.calls.is_wanted = settings.calls.has_native_calls = has_calls(kind);
        settings.calls.is_folded = kind == Kind::FOLDED_CALLS;
        settings.calls.has_readings = kind == Kind::CALLS_WITH_COUNTS;
        if (!has_calls(kind) || settings.calls.has_readings)
            append(settings.events, loom_wanted{strdup("page-faults")});
        loom_destination destination{path.data()};
        live = loom_live_totals_open(&settings, true, &destination, &error);
        if (!live)
            throw std::runtime_error(error.message);
    }
    Probe(const Probe &) = delete;
    ~Probe()
    {
        loom_live_totals_free(live);
        std::filesystem::remove_all(folder);
    }

    /* Since the last time. A probe that wants calls keeps nothing in memory. */
    void take(Calls &calls)
    {
        Record<loom_process_regions, &loom_process_regions_schema> report;
        EXPECT_EQ(loom_live_totals_report(live, true, &report, &error), 0) << error.message;
        add_calls(calls, report);
    }

    /* Stops it, and reads the recording. */
    Calls finish()
    {
        EXPECT_EQ(loom_live_totals_stop(live, &error), 0) << error.message;
        Calls calls;
        loom_mark_reader *reader = loom_mark_reader_open(path.c_str(), false, &error);
        EXPECT_NE(reader, nullptr) << error.message;
        for (bool has_more = reader != nullptr; has_more;) {
            Record<loom_mark_batch, &loom_mark_batch_schema> found;
            EXPECT_EQ(loom_mark_reader_read(reader, &found, &error), 0) << error.message;
            for (const auto &process : items<loom_process_regions>(found.processes))
                add_calls(calls, process);
            has_more = found.has_more;
        }
        loom_mark_reader_free(reader);
        return calls;
    }

  private:
    std::string folder;
    std::string path;
    loom_live_totals *live;
    loom_error error{};
};

void repeat(int rounds)
{
    for (int i = 0; i < rounds; i++)
        mark_everything();
}

class ProbeThreads : public testing::TestWithParam<Kind>
{
    void SetUp() override
    {
        REQUIRE_EVENT("page-faults");
    }
};

} // namespace

/* So many that each thread fills its slot, and that the calls are folded meanwhile. */
TEST_P(ProbeThreads, EachMarkCountsOnceWhileTheProbeIsBeingRead)
{
    constexpr uint64_t ROUNDS = 3000;
    Probe probe(GetParam());
    Calls taken;
    {
        Repeater reader([&] {
            probe.take(taken);
            usleep(20000);
        });
        in_threads([](int) { repeat(ROUNDS); });
    }
    probe.take(taken);
    if (!has_calls(GetParam())) {
        EXPECT_EQ(taken["region"], THREADS * ROUNDS);
    }
    EXPECT_EQ(probe.finish(), everything(GetParam(), THREADS * ROUNDS));
}

TEST_P(ProbeThreads, ThreadsThatComeAndGoLeaveTheirMarksAndNames)
{
    constexpr uint64_t GENERATIONS = 8;
    Probe probe(GetParam());
    Calls expected = everything(GetParam(), THREADS * GENERATIONS);
    for (uint64_t i = 0; i < GENERATIONS; i++)
        expected[std::to_string(i)] = THREADS;
    in_threads([](int) {
        for (uint64_t i = 0; i < GENERATIONS; i++)
            std::thread([i] {
                mark_everything();
                /* The end of the thread cuts it. */
                perfloom_region_begin(std::to_string(i).c_str());
            }).join();
    });
    EXPECT_EQ(probe.finish(), expected);
}

TEST_P(ProbeThreads, ProbesOpenAndCloseAmidMarksAndPauses)
{
    Repeater marker(mark_everything);
    Repeater starter([] { std::thread(mark_everything).join(); });
    Repeater pauser([] {
        pause_calls(true);
        pause_calls(false);
        usleep(500);
    });
    in_threads([](int index) {
        std::string name = "own " + std::to_string(index);
        for (int i = 0; i < 3; i++) {
            Probe probe(GetParam());
            perfloom_region_begin(name.c_str());
            perfloom_region_end(name.c_str());
            EXPECT_EQ(probe.finish()[name], 1U);
        }
    });
}

TEST_P(ProbeThreads, AForkAmidMarksRecordsItsOwn)
{
    constexpr uint64_t FORKS = 5;
    Probe probe(GetParam());
    {
        Repeater first(mark_everything);
        Repeater second(mark_everything);
        for (uint64_t i = 0; i < FORKS; i++)
            EXPECT_TRUE(holds_in_fork([] {
                perfloom::region own("in a fork");
                return true;
            }));
    }
    Calls calls = probe.finish();
    Calls expected = everything(GetParam(), calls["region"]);
    expected["in a fork"] = FORKS;
    EXPECT_EQ(calls, expected);
}

INSTANTIATE_TEST_SUITE_P(Kinds, ProbeThreads,
                         testing::Values(Kind::PROCESS_COUNTS, Kind::THREAD_COUNTS, Kind::CALLS,
                                         Kind::FOLDED_CALLS, Kind::CALLS_WITH_COUNTS));
