#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "tests/unit/support.h"

extern "C" {
#include "workload/sampler/sampler.h"
}

namespace
{

constexpr uint64_t MS = LOOM_MILLISECOND;

/* The faults of a start vary with the layout of the address space. */
constexpr double START_UP_NOISE = 100;

struct Measured : Timeline {
    int status = 0;

    explicit Measured(const Request &request, bool differences = false) : Timeline(differences)
    {
        const int inherited[3] = {-1, -1, -1};
        Bytes out;
        loom_put_header(&out);
        loom_sampler *sampler = loom_sampler_open(&request, inherited, &out, &error);
        status = sampler ? loom_sampler_start(sampler, &error) : -error.code;
        pollfd none{};
        if (status == 0)
            while ((status = loom_sampler_advance(sampler, &none, 0, &error)) > 0) {}
        loom_sampler_close(sampler, false);
        EXPECT_EQ(feed(text_of(out)), 0) << error.message;
    }
};

int64_t count(const char *name, const char *action, int number)
{
    Measured run(Request({TARGET, action, std::to_string(number)}, {name}));
    EXPECT_EQ(run.status, 0) << run.error.message;
    EXPECT_EQ(run.end().returncode, 0);
    EXPECT_EQ(run.total(0).status, LOOM_STATUS_EXACT);
    return run.total(0).count;
}

double added_faults(const char *action, int pages)
{
    return static_cast<double>(count("faults", action, pages) - count("faults", action, 0));
}

} // namespace

class Sampler : public testing::Test
{
  protected:
    void SetUp() override
    {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, &mask);
        REQUIRE_EVENT("page-faults");
    }

    void TearDown() override
    {
        EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
        sigprocmask(SIG_SETMASK, &mask, nullptr);
    }

    sigset_t mask{};
};

TEST_F(Sampler, EachFreshPageIsOneFaultAloneInThreadsOrInChildren)
{
    EXPECT_NEAR(added_faults("pages", 20000), 20000, START_UP_NOISE);
    EXPECT_NEAR(added_faults("threads", 5000), 20000, START_UP_NOISE);
    EXPECT_NEAR(added_faults("children", 5000), 20000, START_UP_NOISE);
}

TEST_F(Sampler, ABreakpointCountsEveryStore)
{
    REQUIRE_EVENT("mem:0x20000000/4:w:u");
    EXPECT_EQ(count("mem:0x20000000/4:w:u", "stores", 1234), 1234);
}

TEST_F(Sampler, NoPeriodGivesTheFinalRowAlone)
{
    Measured run(Request({TARGET, "sleep-ms", "30"}, {"task-clock"}));
    ASSERT_EQ(run.times().size(), 1U) << run.error.message;
    EXPECT_GE(run.times()[0], 0.03);
    EXPECT_GT(run.total(0).count, 0);
    EXPECT_EQ(run.missed(), 0U);
}

TEST_F(Sampler, EveryTickIsARowOrIsMissedAndNoneIsEarly)
{
    Measured run(Request({TARGET, "sleep-ms", "200"}, {"faults"}, 5 * MS));
    std::vector<double> times = run.times();
    ASSERT_GT(times.size(), 10U) << run.error.message;
    EXPECT_GE(run.end().ticks, 40U);
    EXPECT_EQ(times.size() - 1 + run.missed(), run.end().ticks);
    for (size_t i = 1; i < times.size(); i++) {
        EXPECT_GT(times[i], times[i - 1]);
        EXPECT_GE(times[i - 1], static_cast<double>(i * 5 * MS) / 1e9);
    }
}

TEST_F(Sampler, AtTheShortestPeriodCountsNeverFallWhileChildrenComeAndGo)
{
    Measured run(
        Request({TARGET, "children", "5000"}, {"task-clock", "faults"}, LOOM_SHORTEST_PERIOD_NS),
        true);
    ASSERT_EQ(run.status, 0) << run.error.message;
    Counts steps = run.counts(1);
    steps.erase(std::remove(steps.begin(), steps.end(), LOOM_MISSING), steps.end());
    ASSERT_GT(steps.size(), 1U);
    EXPECT_GE(*std::min_element(steps.begin(), steps.end()), 0);
    EXPECT_EQ(std::accumulate(steps.begin(), steps.end(), int64_t{0}), run.total(1).count);
    EXPECT_NEAR(run.total(1).count, count("faults", "children", 5000), START_UP_NOISE);
    EXPECT_EQ(run.total(1).status, LOOM_STATUS_EXACT);
}

TEST_F(Sampler, TheReturnCodeIsTheTargets)
{
    EXPECT_EQ(Measured(Request({TARGET, "exit", "43"}, {"faults"})).end().returncode, 43);
    Measured crashed(Request({TARGET, "signal", std::to_string(SIGSEGV)}, {"faults"}));
    EXPECT_EQ(crashed.end().returncode, -SIGSEGV);
    EXPECT_GT(crashed.total(0).count, 0);
}

TEST_F(Sampler, TheExitIsNoticedWithoutWaitingForATick)
{
    uint64_t start = loom_now();
    Measured run(Request({TARGET, "exit", "0"}, {"faults"}, 30 * LOOM_SECOND));
    EXPECT_EQ(run.stage(), LOOM_STAGE_ENDED);
    EXPECT_LT(loom_now() - start, 10 * LOOM_SECOND);
}

TEST_F(Sampler, ATimeoutEndsTheTargetAndKeepsTheRows)
{
    Request request({TARGET, "sleep-ms", "30000"}, {"faults"}, 10 * MS);
    request.timeout_ns = 200 * MS;
    Measured run(request);
    ASSERT_GT(run.times().size(), 1U) << run.error.message;
    EXPECT_GE(run.times().back(), 0.2);
    EXPECT_EQ(run.end().ending, LOOM_ENDED_BY_TIMEOUT);
    EXPECT_EQ(run.end().returncode, -SIGTERM);
    EXPECT_FALSE(process_exists(loom_timeline_facts(run.handle)->started.pid));
}

TEST_F(Sampler, AnEventThatCannotBeCountedHasAReasonAndSparesTheOthers)
{
    Measured run(Request({TARGET, "pages", "1000"}, {"cs:u", "faults"}));
    EXPECT_EQ(run.total(0).status, LOOM_STATUS_UNSUPPORTED);
    EXPECT_CONTAINS(items<loom_column>(loom_timeline_facts(run.handle)->run.columns).at(0).reason,
                    "kernel mode");
    EXPECT_GT(run.total(1).count, 1000);
}

TEST_F(Sampler, AHardwareEventIsCountedOrSaysWhyNot)
{
    std::string refusal = refusal_of("instructions");
    Measured run(Request({TARGET, "pages", "1000"}, {"instructions", "faults"}));
    loom_column column = items<loom_column>(loom_timeline_facts(run.handle)->run.columns).at(0);
    EXPECT_EQ(column.reason ? column.reason : "", refusal);
    EXPECT_EQ(run.total(0).status == LOOM_STATUS_UNSUPPORTED, !refusal.empty());
    EXPECT_EQ(run.total(0).count > 1000, refusal.empty());
}

TEST_F(Sampler, NothingStartsWhenStrictOrWhenNothingCanBeCounted)
{
    Request strict({TARGET, "exit", "0"}, {"faults", "cs:u"});
    strict.strict = 1;
    Request hopeless({TARGET, "exit", "0"}, {"cs:u"});
    for (const Request *request : {&strict, &hopeless}) {
        Measured run(*request);
        EXPECT_EQ(run.error.fault, LOOM_FAULT_UNSUPPORTED);
        EXPECT_CONTAINS(run.error.message, "Cannot count cs:u");
        EXPECT_EQ(run.stage(), LOOM_STAGE_EMPTY);
    }
}

TEST_F(Sampler, AProgramThatCannotRunIsNamed)
{
    for (auto [path, code] : {std::pair{"./no-such-program", ENOENT}, {"/dev/null", EACCES}}) {
        Measured run(Request({path}, {"faults"}));
        EXPECT_EQ(run.status, -code);
        EXPECT_EQ(run.error.fault, LOOM_FAULT_LAUNCH);
        EXPECT_CONTAINS(run.error.message, path);
    }
}

TEST_F(Sampler, ARequestBeyondTheLimitsIsRefused)
{
    EXPECT_EQ(Measured(Request({}, {"faults"})).status, -EINVAL);
    EXPECT_EQ(Measured(Request({TARGET}, {})).status, -EINVAL);
    EXPECT_EQ(Measured(Request({TARGET}, Strings(LOOM_MAX_EVENTS + 1, "faults"))).status, -EINVAL);
    EXPECT_EQ(Measured(Request({TARGET}, {"faults"}, LOOM_SHORTEST_PERIOD_NS - 1)).status, -EINVAL);
}
