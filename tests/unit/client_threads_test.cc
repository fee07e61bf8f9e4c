/* What Python calls without the GIL, and the two threads of perfloom-stacks. */
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tests/unit/support.h"
#include "tests/unit/threads.h"

extern "C" {
#include "daemon/client/client.h"
#include "workload/events/catalogue.h"
}

namespace
{

using Catalogue = Record<loom_catalogue, &loom_catalogue_schema>;

/* On any CPU, libpfm4 is asked about this. */
constexpr char UNKNOWN_NAME[] = "page-fualts";

Strings names_in(const Catalogue &catalogue)
{
    Strings names;
    for (const loom_entry &entry : items<loom_entry>(catalogue.entries))
        names.emplace_back(entry.name);
    return names;
}

bool resolves(const char *name)
{
    Catalogue found;
    loom_error error{};
    return loom_catalogue_check(name, &found, &error) == 0 && found.entries.count == 1;
}

Strings search(const char *pattern)
{
    Catalogue found;
    loom_error error{};
    EXPECT_EQ(loom_catalogue_search(pattern, &found, &error), 0) << error.message;
    return names_in(found);
}

/* Runs the request to its end. Once it is running, another thread does `meanwhile`. */
void measure(Request &request, Timeline &timeline,
             const std::function<void(loom_client *)> &meanwhile = nullptr)
{
    loom_error *error = &timeline.error;
    loom_client *client = loom_client_open("daemon/perfloomd", &request, -1, -1, -1, error);
    ASSERT_NE(client, nullptr) << error->message;
    auto reach = [&](loom_stage stage) {
        while (timeline.stage() < stage)
            ASSERT_GE(loom_client_receive(client, timeline.handle, error), 0) << error->message;
    };
    reach(LOOM_STAGE_DESCRIBED);
    loom_client_start(client);
    reach(LOOM_STAGE_RUNNING);
    std::thread other([&] { meanwhile ? meanwhile(client) : void(); });
    reach(LOOM_STAGE_ENDED);
    other.join();
    loom_client_free(client);
}

/* perfloom-stacks has no standard error, so the programs put their findings into files. */
class Clients : public testing::Test
{
    void SetUp() override
    {
        REQUIRE_EVENT("page-faults");
        ASSERT_NE(mkdtemp(folder.data()), nullptr);
        setenv("TSAN_OPTIONS", ("log_path=" + folder + "/finding").c_str(), 1);
    }

    void TearDown() override
    {
        if (IsSkipped())
            return;
        for (const auto &file : std::filesystem::directory_iterator(folder))
            ADD_FAILURE() << std::ifstream(file.path()).rdbuf();
        std::filesystem::remove_all(folder);
    }

    std::string folder = testing::TempDir() + "findings-XXXXXX";
};

} // namespace

/* This comes first, so that the threads are the first to use libpfm4. */
TEST(Events, ThreadsResolveAndSearchAlike)
{
    Strings found[THREADS];
    in_threads([&](int index) {
        for (const char *name : {"task-clock", "PAPI_TOT_INS"})
            EXPECT_TRUE(resolves(name)) << name;
        EXPECT_FALSE(resolves(UNKNOWN_NAME));
        found[index] = search("*faults");
    });
    EXPECT_GE(found[0].size(), 3U);
    for (const Strings &names : found)
        EXPECT_EQ(names, found[0]);
}

TEST(Events, AForkResolvesWhileAnotherThreadSearches)
{
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "ASan's own malloc() can be left locked in a fork";
#endif
    Repeater searcher([] { search("*faults"); });
    for (int i = 0; i < 5; i++)
        ASSERT_TRUE(holds_in_fork([] { return !resolves(UNKNOWN_NAME); }));
}

TEST_F(Clients, EachThreadGetsTheCountsOfItsOwnTarget)
{
    in_threads([](int index) {
        int64_t pages = int64_t{4000} * index;
        Request request({TARGET, "pages", std::to_string(pages)}, {"faults"}, LOOM_MILLISECOND);
        Timeline timeline;
        ASSERT_NO_FATAL_FAILURE(measure(request, timeline));
        EXPECT_GT(timeline.total(0).count, pages);
        EXPECT_LT(timeline.total(0).count, pages + 4000);
    });
}

TEST_F(Clients, AnotherThreadSignalsAndStopsWhileOneReceives)
{
    Request request({TARGET, "sleep-ms", "30000"}, {"faults"}, LOOM_MILLISECOND);
    Timeline timeline;
    measure(request, timeline, [](loom_client *client) {
        for (int i = 0; i < 20; i++, usleep(1000))
            loom_client_signal(client, SIGCONT);
        loom_client_stop(client);
    });
    EXPECT_EQ(timeline.end().ending, LOOM_ENDED_BY_REQUEST);
}

/* Programs start and end, so one thread opens and drops files while the other names their code. */
TEST_F(Clients, StacksAreNamedWhileOthersAreUnwound)
{
    const char *script = R"(for i in 1 2 3 4; do "$0" threads 5000; "$0" children 5000; done)";
    Request request({"/bin/sh", "-c", script, TARGET}, {"faults"});
    request.stacks.unwinding = LOOM_UNWINDING_DWARF;
    request.stacks.event = strdup("faults");
    request.stacks.period = 100;
    request.unwinder = strdup("workload/perfloom-stacks");
    Timeline timeline;
    ASSERT_NO_FATAL_FAILURE(measure(request, timeline));
    const loom_stack_tally &tally = loom_timeline_facts(timeline.handle)->stacks;
    EXPECT_TRUE(tally.has_ended) << (tally.failure ? tally.failure : "");
    EXPECT_GT(tally.samples, 100U);
    EXPECT_GT(tally.definitions, 0U);
}
