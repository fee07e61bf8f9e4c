#include <cstring>
#include <numeric>

#include "tests/unit/support.h"

extern "C" {
#include "workload/analysis/stream/replay.h"
#include "workload/analysis/stream/saving.h"
#include "workload/record/folder.h"
#include "workload/record/rows.h"
}

namespace
{

constexpr uint64_t MS = LOOM_MILLISECOND;

using Operands = std::vector<loom_operand>; /* group, member, term, weight */

const Operands FIRST_COUNTER = {{0, 0, 0, 1}};

/* A row is the tick, the time, and for each group: enabled, waiting, then the values. */
class Stream
{
  public:
    Stream(const Row &group_sizes, const std::vector<Operands> &columns)
    {
        Record<loom_run, &loom_run_schema> run;
        for (uint64_t size : group_sizes)
            append(run.groups, loom_group_shape{size});
        for (const Operands &operands : columns) {
            auto &column = append<loom_column>(run.columns);
            column.name = strdup("event");
            for (const loom_operand &operand : operands)
                append(column.operands, operand);
        }
        loom_started started{123, 456};
        loom_put_header(&out);
        loom_put_record(&out, LOOM_RECORD_RUN, &loom_run_schema, &run);
        loom_put_record(&out, LOOM_RECORD_STARTED, &loom_started_schema, &started);
    }

    Stream &rows(const std::vector<Row> &all, unsigned kind = LOOM_RECORD_ROWS)
    {
        Owned<loom_row_batch, loom_row_batch_free> batch;
        EXPECT_TRUE(loom_row_batch_init(&batch, all[0].size()));
        for (const Row &row : all)
            loom_row_batch_add(&batch, row.data());
        loom_row_batch_flush(&batch, &out, kind);
        return *this;
    }

    std::string end(const Row &final_row)
    {
        rows({final_row}, LOOM_RECORD_FINAL_ROW);
        loom_end trailer{43, LOOM_ENDED_BY_EXIT, final_row[LOOM_ROW_TICK]};
        loom_put_record(&out, LOOM_RECORD_END, &loom_end_schema, &trailer);
        return so_far();
    }

    std::string so_far() const
    {
        return text_of(out);
    }

    Bytes out;
};

struct Loaded : Timeline {
    explicit Loaded(const std::string &bytes, bool differences = false) : Timeline(differences)
    {
        EXPECT_EQ(feed(bytes), 0) << error.message;
    }
};

std::string two_exact_columns()
{
    return Stream({2}, {{{0, 1, 0, 1}}, FIRST_COUNTER})
        .rows({{1, 250 * MS, 10, 0, 5, 100}})
        .rows({{2, 500 * MS, 20, 0, 5, 300}})
        .end({2, 625 * MS, 25, 0, 9, 350});
}

/* The counter is exact, then off the PMU, then on it for half of the time, then exact. */
std::string multiplexed()
{
    return Stream({1}, {FIRST_COUNTER})
        .rows({{1, 1, 10, 0, 100}, {2, 2, 20, 10, 100}, {3, 3, 30, 15, 150}})
        .end({3, 4, 40, 15, 157});
}

void save_and_load(const Timeline &from, Timeline &to)
{
    std::string path = testing::TempDir() + "saved.loom";
    loom_destination destination{path.data()};
    loom_table *table = loom_timeline_table(from.handle);
    ASSERT_EQ(loom_save(&destination, loom_timeline_facts(from.handle), &table->times,
                        loom_table_cells(table, 0), table->differences, nullptr, &to.error),
              0);
    loom_replay *replay = loom_replay_open(path.c_str(), &to.error);
    ASSERT_NE(replay, nullptr);
    while (loom_replay_read(replay, to.handle, &to.error) > 0) {}
    loom_replay_free(replay);
    EXPECT_EQ(loom_folder_remove(path.c_str(), &to.error), 0);
}

} // namespace

TEST(Timeline, RowsAreCumulativeWithColumnsInTheOrderGiven)
{
    Loaded timeline(two_exact_columns());
    EXPECT_EQ(timeline.stage(), LOOM_STAGE_ENDED);
    EXPECT_EQ(timeline.times(), (std::vector<double>{0.25, 0.5, 0.625}));
    EXPECT_EQ(timeline.counts(0), (Counts{100, 300, 350}));
    EXPECT_EQ(timeline.counts(1), (Counts{5, 5, 9}));
    EXPECT_EQ(timeline.total(0).status, LOOM_STATUS_EXACT);
    EXPECT_EQ(timeline.missed(), 0U);
    EXPECT_EQ(timeline.end().returncode, 43);
    EXPECT_EQ(loom_timeline_facts(timeline.handle)->started.pid, 123U);
    EXPECT_EQ(loom_table_cells(loom_timeline_table(timeline.handle), 0)->raw.size, 0U);
    EXPECT_EQ(loom_table_cells(loom_timeline_table(timeline.handle), 2), nullptr);
}

TEST(Timeline, DifferencesSumToTheTotalEvenWhenEstimatesAreRounded)
{
    Stream stream({1}, {FIRST_COUNTER});
    for (uint64_t i = 1; i < 300; i++)
        stream.rows({{i, i, 10 * i, 7 * i, i}});
    Loaded timeline(stream.end({299, 300, 3000, 2100, 300}), true);
    Counts steps = timeline.counts(0);
    EXPECT_EQ(timeline.total(0).count, 1000);
    EXPECT_EQ(std::accumulate(steps.begin(), steps.end(), int64_t{0}), 1000);
}

TEST(Timeline, AGapIsMissingAndItsEstimateGoesToTheNextRow)
{
    EXPECT_EQ(Loaded(multiplexed()).counts(0), (Counts{100, LOOM_MISSING, 300, 307}));
    EXPECT_EQ(Loaded(multiplexed(), true).counts(0), (Counts{100, LOOM_MISSING, 200, 7}));
}

TEST(Timeline, AnEstimateComesWithItsRawCountAndCoverage)
{
    Loaded timeline(multiplexed());
    loom_total total = timeline.total(0);
    EXPECT_EQ(total.status, LOOM_STATUS_ESTIMATED);
    EXPECT_EQ((Counts{total.count, total.raw}), (Counts{307, 157}));
    EXPECT_EQ((Row{total.running_ns, total.lost_ns}), (Row{25, 15}));
    const loom_cells *column = loom_table_cells(loom_timeline_table(timeline.handle), 0);
    EXPECT_EQ(cells<int64_t>(column->raw), (Counts{100, 150, 157}));
    EXPECT_EQ(cells<double>(column->coverage), (std::vector<double>{0, 0.5, 1}));
}

TEST(Timeline, OnlyACounterThatRanCanReadZero)
{
    Loaded timeline(
        Stream({1, 1, 1}, {FIRST_COUNTER, {{1, 0, 0, 1}}, {{2, 0, 0, 1}}, {}})
            .end({0, 1, /* ran */ 10, 0, 0, /* waited */ 10, 10, 0, /* off */ 0, 0, 0}));
    EXPECT_EQ(timeline.total(0).status, LOOM_STATUS_EXACT);
    EXPECT_EQ(timeline.counts(0), Counts{0});
    for (size_t column : {1, 2}) {
        EXPECT_EQ(timeline.total(column).status, LOOM_STATUS_NOT_COUNTED) << column;
        EXPECT_EQ(timeline.counts(column), Counts{LOOM_MISSING}) << column;
    }
    EXPECT_EQ(timeline.total(3).status, LOOM_STATUS_UNSUPPORTED);
    EXPECT_EQ(timeline.counts(3), Counts{});
}

TEST(Timeline, TicksWithoutARowAreMissed)
{
    Stream stream({1}, {FIRST_COUNTER});
    stream.rows({{1, 1, 1, 0, 1}, {4, 4, 4, 0, 4}});
    EXPECT_EQ(Loaded(stream.so_far()).missed(), 2U);
    EXPECT_EQ(Loaded(stream.end({9, 9, 9, 0, 9})).missed(), 7U);
}

TEST(Timeline, ThePartsOfAHybridCpuAddUpExactly)
{
    Loaded timeline(Stream({1, 1}, {{{0, 0, 0, 1}, {1, 0, 0, 1}}})
                        .end({0, 100 * MS, 100 * MS, 40 * MS, 600, 100 * MS, 60 * MS, 200}));
    EXPECT_EQ(timeline.total(0).count, 800);
    EXPECT_EQ(timeline.total(0).status, LOOM_STATUS_EXACT);
}

TEST(Timeline, AHybridCpuIsScaledOnlyForTheTimeOnNeitherPmu)
{
    Loaded timeline(
        Stream({1, 1}, {{{0, 0, 0, 1}, {1, 0, 0, 1}}}).end({0, 100, 100, 70, 300, 100, 80, 100}));
    EXPECT_EQ(timeline.total(0).count, 800);
    EXPECT_EQ(timeline.total(0).status, LOOM_STATUS_ESTIMATED);
}

TEST(Timeline, AnOperandOfWeightZeroLendsOnlyItsTime)
{
    Loaded timeline(
        Stream({1, 1}, {{{0, 0, 0, 0}, {1, 0, 0, 1}}}).end({0, 100, 100, 40, 99999, 100, 60, 200}));
    EXPECT_EQ(timeline.total(0).count, 200);
    EXPECT_EQ(timeline.total(0).status, LOOM_STATUS_EXACT);
}

TEST(Timeline, TermsAreScaledApartAndThenWeighted)
{
    Loaded timeline(
        Stream({1, 1}, {{{0, 0, 0, 4}, {1, 0, 1, -1}}}).end({0, 100, 100, 0, 10, 100, 50, 30}));
    EXPECT_EQ(timeline.total(0).count, 4 * 10 - 2 * 30);
    EXPECT_EQ(timeline.total(0).raw, 4 * 10 - 30);
}

TEST(Timeline, AStreamCutAtAnyByteKeepsItsRowsAndHasNotEnded)
{
    const std::string bytes = two_exact_columns();
    Counts expected = {100, 300, 350};
    for (size_t size = bytes.size(); size-- > 0;) {
        Loaded timeline(bytes.substr(0, size));
        size_t rows = timeline.times().size();
        ASSERT_NE(timeline.stage(), LOOM_STAGE_ENDED) << size;
        /* Each row is a record, so one byte less loses one row at most. */
        ASSERT_LE(expected.size() - rows, 1U) << size;
        expected.resize(rows);
        ASSERT_EQ(rows ? timeline.counts(0) : Counts{}, expected) << size;
    }
}

TEST(Timeline, RecordsOfUnknownKindsAreSkipped)
{
    Stream stream({1}, {FIRST_COUNTER});
    loom_put_frame(&stream.out, 999, "\xff\xff", 2);
    EXPECT_EQ(Loaded(stream.end({0, 1, 1, 0, 7})).counts(0), Counts{7});
}

TEST(Timeline, AFailureRecordBecomesTheErrorAndKeepsTheRows)
{
    Stream stream({1}, {FIRST_COUNTER});
    loom_error failure{LOOM_FAULT_LAUNCH, ENOENT, "100% gone."};
    loom_put_failure(&stream.rows({{1, 1, 1, 0, 7}}).out, &failure);
    Timeline timeline;
    EXPECT_EQ(timeline.feed(stream.so_far()), -ENOENT);
    EXPECT_EQ(timeline.error.fault, LOOM_FAULT_LAUNCH);
    EXPECT_STREQ(timeline.error.message, "100% gone.");
    EXPECT_EQ(timeline.counts(0), Counts{7});
}

TEST(Timeline, ARunThatPointsOutsideItsRowsIsRefused)
{
    EXPECT_EQ(Timeline().feed(Stream({1}, {{{1, 0, 0, 1}}}).so_far()), -EBADMSG);
    EXPECT_EQ(Timeline().feed(Stream({1}, {{{0, 1, 0, 1}}}).so_far()), -EBADMSG);
    EXPECT_EQ(Timeline().feed(Stream({UINT64_MAX}, {FIRST_COUNTER}).so_far()), -EBADMSG);
}

TEST(Timeline, ARowOfTheWrongWidthOrAfterTheEndIsRefused)
{
    EXPECT_EQ(Timeline().feed(Stream({1}, {FIRST_COUNTER}).end({0, 1, 1, 0})), -EBADMSG);
    Stream ended({1}, {FIRST_COUNTER});
    ended.end({0, 1, 1, 0, 7});
    EXPECT_EQ(Timeline().feed(ended.rows({{1, 2, 2, 0, 8}}).so_far()), -EBADMSG);
}

TEST(Timeline, EstimatesAndGapsSurviveSavingInEitherForm)
{
    for (int forms = 0; forms < 4; forms++) {
        Loaded expected(multiplexed(), forms & 1);
        Timeline loaded(forms & 1);
        save_and_load(Loaded(multiplexed(), forms & 2), loaded);
        ASSERT_EQ(loaded.stage(), LOOM_STAGE_ENDED) << loaded.error.message;
        EXPECT_EQ(loaded.times(), expected.times());
        EXPECT_EQ(loaded.counts(0), expected.counts(0));
        loom_total total = loaded.total(0);
        EXPECT_EQ(total.status, LOOM_STATUS_ESTIMATED);
        EXPECT_EQ((Counts{total.count, total.raw}), (Counts{307, 157}));
        const loom_cells *got = loom_table_cells(loom_timeline_table(loaded.handle), 0);
        const loom_cells *wanted = loom_table_cells(loom_timeline_table(expected.handle), 0);
        EXPECT_EQ(cells<int64_t>(got->raw), cells<int64_t>(wanted->raw));
        EXPECT_EQ(cells<double>(got->coverage), cells<double>(wanted->coverage));
    }
}
