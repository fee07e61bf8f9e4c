#include <algorithm>
#include <map>
#include <random>

#include "tests/unit/support.h"

extern "C" {
#include "workload/analysis/marks/tally.h"
#include "workload/base/map.h"
}

/* One thread's marks, with one counter. Names 1, 2 and 3 are "a", "b" and "c". */
class Tally : public testing::Test
{
  protected:
    Tally()
    {
        loom_operand operand{0, 0, 0, 1};
        loom_column column{};
        column.name = const_cast<char *>("event");
        column.operands = {&operand, 1};
        loom_group_shape shape{1};
        loom_run run{};
        run.pid = 7;
        run.columns = {&column, 1};
        run.groups = {&shape, 1};
        put(LOOM_RECORD_RUN, &loom_run_schema, &run);
        for (uint64_t id = 1; id <= 3; id++) {
            char text[] = {static_cast<char>('a' + id - 1), 0};
            loom_label label{id, text};
            put(LOOM_RECORD_NAME, &loom_label_schema, &label);
        }
    }

    ~Tally() override
    {
        loom_tally_free(tally);
    }

    void put(unsigned kind, const loom_schema *schema, const void *object)
    {
        Bytes payload;
        loom_put_fields(&payload, schema, object);
        loom_frame frame{kind, payload.data, payload.size};
        loom_tally_take(tally, &frame);
    }

    /* The clock and the time enabled run together. */
    void pass(uint64_t time, uint64_t count, uint64_t waiting = 0)
    {
        now = {now[0] + time, now[1] + time, now[2] + waiting, now[3] + count};
    }

    void mark(loom_mark kind, uint64_t name)
    {
        uint8_t bytes[5 * LOOM_VARINT_MAX];
        uint8_t *at = loom_varint_put(bytes, name << LOOM_MARK_BITS | kind);
        for (size_t i = 0; i < now.size(); i++)
            at = loom_varint_put(at, now[i] - before[i]);
        before = now;
        marks.append(bytes, at);
    }

    void flush(bool is_lost = false)
    {
        loom_chunk chunk{1, 8, sequence++, 0};
        std::basic_string<uint8_t> payload(reinterpret_cast<uint8_t *>(&chunk), sizeof chunk);
        payload += marks;
        loom_frame frame{LOOM_RECORD_MARKS, payload.data(), payload.size()};
        if (!is_lost)
            loom_tally_take(tally, &frame);
        marks.clear();
        before = Row(4);
    }

    const loom_region &region(const std::string &name)
    {
        static const loom_region none{};
        flush();
        loom_schema_clear(&loom_process_regions_schema, &report);
        EXPECT_EQ(loom_tally_report(tally, &report), 0);
        LOOM_EACH(loom_region, found, report.regions)
            if (found->name == name)
                return *found;
        ADD_FAILURE() << "There is no region " << name;
        return none;
    }

    static loom_total total(const loom_share &share)
    {
        return items<loom_total>(share.totals).at(0);
    }

    loom_tally *tally = loom_tally_new(nullptr, nullptr);
    Record<loom_process_regions, &loom_process_regions_schema> report;
    Row now{1000, 500, 0, 77};
    Row before = Row(4);
    std::basic_string<uint8_t> marks;
    uint32_t sequence = 0;
};

TEST_F(Tally, RawDifferencesAreAddedAndThenScaledOnce)
{
    pass(50, 1000, 30);
    for (uint64_t waiting : {0, 10, 5}) {
        mark(LOOM_MARK_BEGIN, 1);
        pass(10, 10 * (10 - waiting), waiting);
        mark(LOOM_MARK_END, 1);
        pass(100, 1, 99);
    }
    loom_total sum = total(region("a").inclusive);
    EXPECT_EQ(sum.status, LOOM_STATUS_ESTIMATED);
    EXPECT_EQ(Counts({sum.raw, sum.count}), Counts({150, 300}));
}

TEST_F(Tally, EachShareHasAStatusOfItsOwn)
{
    mark(LOOM_MARK_BEGIN, 1);
    pass(10, 40);
    mark(LOOM_MARK_BEGIN, 2);
    pass(10, 0, 10);
    mark(LOOM_MARK_END, 2);
    mark(LOOM_MARK_END, 1);
    EXPECT_EQ(total(region("a").exclusive).status, LOOM_STATUS_EXACT);
    EXPECT_EQ(total(region("a").inclusive).status, LOOM_STATUS_ESTIMATED);
    EXPECT_EQ(total(region("b").inclusive).status, LOOM_STATUS_NOT_COUNTED);
}

TEST_F(Tally, ARegionWithNoEndIsNotCounted)
{
    mark(LOOM_MARK_BEGIN, 1);
    pass(10, 40);
    mark(LOOM_MARK_BEGIN, 2);
    EXPECT_EQ(total(region("a").exclusive).status, LOOM_STATUS_NOT_COUNTED);
    pass(5, 2);
    mark(LOOM_MARK_CUT, 0);
    EXPECT_EQ(region("a").unfinished, 1U);
    EXPECT_EQ(total(region("a").inclusive).count, 42);
    EXPECT_EQ(total(region("a").exclusive).count, 40);
}

TEST_F(Tally, ALostRecordIsReportedAndItsCountsGoToNoRegion)
{
    mark(LOOM_MARK_BEGIN, 1);
    flush();
    mark(LOOM_MARK_END, 1);
    pass(10, 1000);
    mark(LOOM_MARK_BEGIN, 1);
    flush(true);
    mark(LOOM_MARK_CHECKED_END, 1);
    mark(LOOM_MARK_BEGIN, 1);
    pass(10, 5);
    mark(LOOM_MARK_END, 1);
    EXPECT_EQ(total(region("a").inclusive).count, 5);
    EXPECT_EQ(region("a").stray_ends, 0U);
    EXPECT_CONTAINS(strings_of(report.problems).at(0), "marks are missing");
}

TEST_F(Tally, AnyOrderOfMarksAgreesWithASlowModel)
{
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases in every run
    std::vector<uint64_t> open;
    std::map<uint64_t, int64_t> inclusive;
    std::map<uint64_t, int64_t> exclusive;
    for (int step = 0; step < 20000; step++) {
        uint64_t name = 1 + random() % 3;
        bool begins = random() % 5 < 2;
        auto latest = std::find(open.rbegin(), open.rend(), name);
        if (begins)
            open.push_back(name);
        else if (latest != open.rend())
            open.erase(std::next(latest).base());
        mark(begins ? LOOM_MARK_BEGIN : LOOM_MARK_END, name);
        auto count = static_cast<int64_t>(random() % 1000);
        pass(1, count);
        for (uint64_t id = 1; id <= 3; id++)
            inclusive[id] += std::count(open.begin(), open.end(), id) ? count : 0;
        exclusive[open.empty() ? 0 : open.back()] += count;
        if (random() % 50 == 0)
            flush();
    }
    mark(LOOM_MARK_CUT, 0);
    for (uint64_t id = 1; id <= 3; id++) {
        const loom_region &found = region({static_cast<char>('a' + id - 1)});
        EXPECT_EQ(total(found.inclusive).count, inclusive[id]);
        EXPECT_EQ(total(found.exclusive).count, exclusive[id]);
    }
}

TEST(Map, KeepsEveryKeyAsItGrows)
{
    Owned<loom_map, loom_map_free> map;
    EXPECT_EQ(loom_map_get(&map, 0), LOOM_ABSENT);
    for (size_t i = 0; i < 5000; i++)
        ASSERT_TRUE(loom_map_set(&map, i << 40, i));
    ASSERT_TRUE(loom_map_set(&map, 0, 0));
    EXPECT_EQ(map.count, 5000U);
    for (size_t i = 0; i < 5000; i++)
        ASSERT_EQ(loom_map_get(&map, i << 40), i);
    EXPECT_EQ(loom_map_get(&map, 1), LOOM_ABSENT);
}
