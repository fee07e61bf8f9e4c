#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "tests/unit/support.h"

extern "C" {
#include "daemon/client/client.h"
#include "workload/base/files.h"
}

namespace
{

constexpr uint64_t MS = LOOM_MILLISECOND;
constexpr uint64_t PATIENCE = 15 * LOOM_SECOND;
constexpr char PERFLOOMD[] = "daemon/perfloomd";

Strings open_descriptors()
{
    Owned<loom_list, loom_strings_free> names;
    EXPECT_EQ(loom_read_folder(AT_FDCWD, &names, "/proc/self/fd"), 0);
    return strings_of(names);
}

template <typename Condition> bool eventually(Condition condition)
{
    for (uint64_t deadline = loom_now() + PATIENCE; loom_now() < deadline;)
        if (condition())
            return true;
    return false;
}

} // namespace

class Daemon : public testing::Test
{
  protected:
    void SetUp() override
    {
        /* A sanitizer's report from the daemon would otherwise go unnoticed. */
        testing::internal::CaptureStderr();
        descriptors = open_descriptors();
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line), 0);
        REQUIRE_EVENT("page-faults");
    }

    void TearDown() override
    {
        loom_client_free(client);
        loom_close(&line[0]);
        loom_close(&line[1]);
        EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "the daemon is left";
        EXPECT_EQ(open_descriptors(), descriptors);
        EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    }

    /* The target's input and output are the other end of line[0]. */
    bool open(Request &&request)
    {
        client = loom_client_open(PERFLOOMD, &request, line[1], line[1], -1, &timeline.error);
        loom_close(&line[1]);
        return client && reach(LOOM_STAGE_DESCRIBED);
    }

    bool start(Request &&request)
    {
        if (!open(std::move(request)))
            return false;
        loom_client_start(client);
        return reach(LOOM_STAGE_RUNNING);
    }

    template <typename Condition> bool receive_until(Condition condition)
    {
        eventually([&] {
            return condition() || loom_client_receive(client, timeline.handle, &timeline.error) < 0;
        });
        return condition();
    }

    bool reach(loom_stage stage)
    {
        return receive_until([&] { return timeline.stage() >= stage; });
    }

    /* What the target writes, until nobody holds its output any more. */
    std::string output()
    {
        std::string all;
        char piece[256];
        for (ssize_t size; (size = read(line[0], piece, sizeof piece)) > 0;)
            all.append(piece, size);
        return all;
    }

    /* Has `target serve` touch `pages`, and returns the first column of a row read after that. */
    int64_t count_after_touching(size_t pages)
    {
        EXPECT_EQ(write(line[0], &pages, sizeof pages), ssize_t{sizeof pages});
        EXPECT_EQ(read(line[0], &pages, sizeof pages), ssize_t{sizeof pages});
        uint64_t now = loom_now() - started().monotonic_ns;
        EXPECT_TRUE(receive_until(
            [&] { return loom_timeline_facts(timeline.handle)->progress.time_ns > now; }));
        /* A row's time is taken after its counts, so only the next is sure to be late enough. */
        size_t rows = timeline.times().size();
        EXPECT_TRUE(receive_until([&] { return timeline.times().size() > rows; }));
        return timeline.total(0).count;
    }

    const loom_started &started() const
    {
        return loom_timeline_facts(timeline.handle)->started;
    }

    Strings descriptors;
    int line[2] = {-1, -1};
    loom_client *client = nullptr;
    Timeline timeline;
    const char *const message = timeline.error.message;
};

TEST_F(Daemon, RowsArriveWhileTheTargetRunsAndShowEachPageExactly)
{
    ASSERT_TRUE(start(Request({TARGET, "serve", "0"}, {"faults"}, 2 * MS))) << message;
    /* The first round also faults the code in. */
    int64_t before = count_after_touching(1);
    EXPECT_EQ(count_after_touching(20000) - before, 20000);
    EXPECT_EQ(count_after_touching(7) - before, 20007);
    loom_close(&line[0]);
    ASSERT_TRUE(reach(LOOM_STAGE_ENDED)) << message;
    EXPECT_EQ(timeline.end().returncode, 0);
    EXPECT_EQ(timeline.total(0).status, LOOM_STATUS_EXACT);
}

TEST_F(Daemon, TheTargetGetsItsArgumentsEnvironmentAndFolder)
{
    const char *script = R"(echo "$1|$2|$WORD|$PWD"; exit 43)";
    Request request({"sh", "-c", script, "sh", "a b", ""}, {"faults"});
    auto *program = &request.program;
    add_strings(program->env, {"WORD=x=y", "PATH=/usr/bin:/bin"});
    program->cwd = strdup("/proc");
    ASSERT_TRUE(start(std::move(request))) << message;
    ASSERT_TRUE(reach(LOOM_STAGE_ENDED)) << message;
    EXPECT_EQ(output(), "a b||x=y|/proc\n");
    EXPECT_EQ(timeline.end().returncode, 43);
}

TEST_F(Daemon, ATargetThatIsNeverStartedNeverRuns)
{
    ASSERT_TRUE(open(Request({"/bin/echo", "ran"}, {"faults"}))) << message;
    loom_client_close(client, false);
    EXPECT_EQ(output(), "");
}

TEST_F(Daemon, ASignalReachesTheTarget)
{
    ASSERT_TRUE(start(Request({TARGET, "sleep-ms", "30000"}, {"faults"}))) << message;
    loom_client_signal(client, SIGUSR1);
    ASSERT_TRUE(reach(LOOM_STAGE_ENDED)) << message;
    EXPECT_EQ(timeline.end().returncode, -SIGUSR1);
    EXPECT_EQ(timeline.end().ending, LOOM_ENDED_BY_EXIT);
}

TEST_F(Daemon, AStopStillGivesTheTotals)
{
    ASSERT_TRUE(start(Request({TARGET, "serve", "0"}, {"faults"}, 2 * MS))) << message;
    int64_t before = count_after_touching(500);
    loom_client_stop(client);
    ASSERT_TRUE(reach(LOOM_STAGE_ENDED)) << message;
    EXPECT_EQ(timeline.end().ending, LOOM_ENDED_BY_REQUEST);
    EXPECT_EQ(timeline.end().returncode, -SIGTERM);
    EXPECT_GT(before, 500);
    EXPECT_GE(timeline.total(0).count, before);
}

TEST_F(Daemon, ClosingEarlyEndsTheTargetAndItsChildren)
{
    ASSERT_TRUE(start(Request({"/bin/sh", "-c", "/bin/sleep 30 & echo $!; wait"}, {"faults"})))
        << message;
    char text[32] = "";
    ASSERT_GT(read(line[0], text, sizeof text - 1), 0);
    uint64_t child = std::stoul(text);
    ASSERT_TRUE(process_exists(child));
    loom_client_close(client, false);
    EXPECT_FALSE(process_exists(started().pid));
    EXPECT_FALSE(process_exists(child));
    EXPECT_EQ(loom_client_receive(client, timeline.handle, &timeline.error), -EBADF);
}

TEST_F(Daemon, ItsDeathIsReportedEndsTheTargetAndKeepsTheRows)
{
    ASSERT_TRUE(start(Request({TARGET, "serve", "0"}, {"faults"}, 2 * MS))) << message;
    count_after_touching(500);
    auto daemon = static_cast<pid_t>(loom_timeline_facts(timeline.handle)->header.pid);
    ASSERT_EQ(waitpid(daemon > 0 ? daemon : getpid(), nullptr, WNOHANG), 0) << "not our child";
    ASSERT_EQ(kill(daemon, SIGKILL), 0);
    EXPECT_FALSE(reach(LOOM_STAGE_ENDED));
    EXPECT_EQ(timeline.error.fault, LOOM_FAULT_DAEMON);
    EXPECT_CONTAINS(message, "killed by signal 9");
    EXPECT_FALSE(process_exists(started().pid));
    EXPECT_GT(timeline.total(0).count, 500);
}

TEST_F(Daemon, AReaderThatTakesNothingDoesNotHoldTheTargetUp)
{
    ASSERT_TRUE(start(
        Request({TARGET, "sleep-ms", "1000"}, Strings(64, "task-clock"), LOOM_SHORTEST_PERIOD_NS)))
        << message;
    EXPECT_TRUE(eventually([&] { return usleep(10000) == 0 && !process_exists(started().pid); }));
    ASSERT_TRUE(reach(LOOM_STAGE_ENDED)) << message;
    EXPECT_GE(timeline.end().ticks, 100000U);
    EXPECT_EQ(timeline.times().size() - 1 + timeline.missed(), timeline.end().ticks);
    EXPECT_GT(timeline.total(63).count, 0);
}

TEST_F(Daemon, AMisspeltEventComesBackWithItsMessage)
{
    EXPECT_FALSE(open(Request({TARGET, "exit", "0"}, {"page-fualts"})));
    EXPECT_EQ(timeline.error.fault, LOOM_FAULT_UNKNOWN_EVENT);
    EXPECT_CONTAINS(message, "page-faults");
}

TEST_F(Daemon, AMissingProgramComesBackWithItsName)
{
    EXPECT_FALSE(start(Request({"./no-such-program"}, {"faults"})));
    EXPECT_EQ(timeline.error.fault, LOOM_FAULT_LAUNCH);
    EXPECT_CONTAINS(message, "./no-such-program");
}

TEST_F(Daemon, AMessageOutOfTurnIsRefused)
{
    ASSERT_TRUE(start(Request({TARGET, "sleep-ms", "30000"}, {"faults"}))) << message;
    loom_client_start(client);
    EXPECT_FALSE(reach(LOOM_STAGE_ENDED));
    EXPECT_EQ(timeline.error.code, EPROTO);
    EXPECT_FALSE(process_exists(started().pid));
}

TEST_F(Daemon, AMissingDaemonIsNamed)
{
    Request request({TARGET, "exit", "0"}, {"faults"});
    client = loom_client_open("./no-such-daemon", &request, -1, -1, -1, &timeline.error);
    EXPECT_EQ(client, nullptr);
    EXPECT_CONTAINS(message, "Cannot run ./no-such-daemon");
}
