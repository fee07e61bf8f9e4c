#include <algorithm>

#include "tests/unit/support.h"

extern "C" {
#include "workload/record/rows.h"
}

class Rows : public testing::Test
{
  protected:
    void SetUp() override
    {
        ASSERT_TRUE(loom_row_batch_init(&batch, 3));
        loom_put_preamble(&out);
    }

    void write(const std::vector<Row> &rows, loom_bytes *to)
    {
        for (const Row &row : rows)
            loom_row_batch_add(&batch, row.data());
        loom_row_batch_flush(&batch, to, LOOM_RECORD_ROWS);
    }

    std::vector<Row> read()
    {
        std::vector<Row> rows;
        Reader reader;
        loom_frame frame;
        loom_error error{};
        loom_reader_feed(&reader, out.data, out.size);
        while (loom_reader_next(&reader, &frame, &error) > 0) {
            loom_cursor in{frame.payload, frame.payload + frame.size, false};
            for (Row two(6); loom_rows_get(&in, &two[3], 1, 3);) {
                rows.emplace_back(two.begin() + 3, two.end());
                std::copy_n(&two[3], 3, two.begin());
            }
        }
        return rows;
    }

    Owned<loom_row_batch, loom_row_batch_free> batch;
    Bytes out;
};

TEST_F(Rows, AnyValuesComeBackEvenIfTheyFallOrWrap)
{
    std::vector<Row> rows = {
        {0, UINT64_MAX, 1ULL << 63}, {127, 0, 0}, {128, 1ULL << 63, UINT64_MAX}, {5, 5, 5}};
    write(rows, &out);
    EXPECT_EQ(read(), rows);
}

TEST_F(Rows, ADroppedRecordDoesNotHarmTheNext)
{
    write({{1, 10, 100}}, &out);
    write({{2, 20, 200}, {3, 30, 300}}, nullptr);
    write({{4, 40, 400}}, &out);
    EXPECT_EQ(read(), (std::vector<Row>{{1, 10, 100}, {4, 40, 400}}));
}

TEST_F(Rows, ASmallStepTakesOneByteHoweverLargeTheValue)
{
    Row row(3, 1ULL << 60);
    loom_row_batch_add(&batch, row.data());
    size_t first = batch.payload.size;
    row[0] += 63;
    row[1] -= 64;
    loom_row_batch_add(&batch, row.data());
    EXPECT_EQ(batch.payload.size - first, 3U);
}

TEST_F(Rows, AnEmptyBatchWritesNoRecord)
{
    size_t before = out.size;
    write({}, &out);
    EXPECT_EQ(out.size, before);
}

TEST_F(Rows, ARowCutAtAnyByteIsMalformed)
{
    Row row = {1, 1ULL << 40, 300};
    loom_row_batch_add(&batch, row.data());
    for (size_t size = 0; size < batch.payload.size; size++) {
        loom_cursor in{batch.payload.data, batch.payload.data + size, false};
        Row two(6);
        EXPECT_EQ(loom_rows_get(&in, &two[3], 1, 3), 0U) << size;
        EXPECT_EQ(in.failed, size > 0) << size;
    }
}
