#include <map>
#include <random>

#include "tests/unit/support.h"

extern "C" {
#include "workload/analysis/marks/tally.h"
#include "workload/calls/fold.h"
#include "workload/calls/nester.h"
}

/* Steps are written as a kind and a one-letter name: ( and ) for a call, [ and ] for a region, and
 * a ~ before a name that is resumed. */
static std::string nested(const std::string &text)
{
    auto emit = [](void *out, const loom_step *step) {
        static const std::map<int, std::string> signs = {
            {LOOM_MARK_BEGIN, "["}, {LOOM_MARK_RESUME, "[~"}, {LOOM_MARK_END, "]"},
            {LOOM_MARK_CALL, "("},  {LOOM_MARK_RETURN, ")"},  {LOOM_MARK_RESUMED_CALL, "(~"}};
        *static_cast<std::string *>(out) += signs.at(step->kind) + static_cast<char>(step->name);
    };
    static const std::map<char, loom_mark> kinds = {{'[', LOOM_MARK_BEGIN},
                                                    {']', LOOM_MARK_END},
                                                    {'(', LOOM_MARK_CALL},
                                                    {')', LOOM_MARK_RETURN}};
    Owned<loom_nester, loom_nester_free> nester;
    std::string out;
    for (size_t i = 0; i < text.size(); i += 2) {
        loom_step step{kinds.at(text[i]), text[i + 1] == '_' ? 0U : uint32_t(text[i + 1])};
        EXPECT_TRUE(loom_nester_take(&nester, &step, emit, &out));
    }
    loom_nester_close(&nester, emit, &out);
    return out;
}

TEST(Nester, WhatNestsStaysAsItIs)
{
    EXPECT_EQ(nested("(f[a(g)_]a)_"), "(f[a(g)g]a)f");
}

TEST(Nester, ARegionThatOutlastsItsCallIsResumedAfterIt)
{
    EXPECT_EQ(nested("(f[a)_(g]a)_"), "(f[a]a)f[~a(g)g]a(~g)g");
}

TEST(Nester, EndsWithNoBeginAreDroppedAndWhatIsOpenIsClosed)
{
    EXPECT_EQ(nested(")_]a]_(f]b[a[a]_"), "(f[a[a]a]a)f");
}

TEST(Nester, RegionsThatNeverEndDoNotPileUp)
{
    std::string text;
    for (int i = 0; i < 1000; i++)
        text += "(f";
    for (int i = 0; i < 1000; i++)
        text += "[a)_";
    EXPECT_LT(nested(text).size(), 1000U * 200);
}

/* A random thread with one counter. Each record goes to a fold, and to a reader of its own. */
class Folding : public testing::TestWithParam<bool>
{
  protected:
    using Payload = std::basic_string<uint8_t>;
    static constexpr uint8_t types[] = {0, 0, 0, LOOM_CALL_PYTHON, LOOM_CALL_CALLBACK};

    Folding()
    {
        fold.width = now.size();
        fold.calls_have_readings = GetParam();
        fold.call_types = types;
    }

    void add_mark(Payload &payload, Row &before, loom_mark kind, uint32_t name)
    {
        uint64_t time = 1 + random() % 300;
        now = {now[0] + time, now[1] + time, 0, now[3] + random() % 9};
        uint8_t bytes[5 * LOOM_VARINT_MAX];
        uint8_t *at = loom_varint_put(bytes, loom_mark_head(kind, name));
        for (size_t i = 0; i < (loom_has_reading(kind, GetParam()) ? now.size() : 1); i++) {
            at = loom_varint_put(at, now[i] - before[i]);
            before[i] = now[i];
        }
        payload.append(bytes, at);
    }

    Payload next_record(bool is_last)
    {
        loom_chunk chunk{1, 8, sequence++, is_last ? uint32_t{LOOM_CHUNK_IS_LAST} : 0};
        Payload payload(reinterpret_cast<uint8_t *>(&chunk), sizeof chunk);
        Row before(now.size());
        if (has_prices) {
            add_mark(payload, before, LOOM_MARK_LATER, LOOM_NOTE_PRICES);
            /* Their length, and three varints for each of two types. */
            payload += {14, 0xa0, 0x9c, 2, 0xa0, 0x9c, 6, 0, 0xb0, 0xea, 1, 0x90, 0x4e, 0x90, 0x4e};
        }
        for (int i = 0; i < 200; i++) {
            if (open.size() < 5 && (open.size() < 2 || random() % 2)) {
                open.push_back(1 + random() % 4);
                add_mark(payload, before, open.back() > 2 ? LOOM_MARK_CALL : LOOM_MARK_BEGIN,
                         open.back());
            } else {
                add_mark(payload, before, open.back() > 2 ? LOOM_MARK_RETURN : LOOM_MARK_END,
                         open.back() > 2 ? 0 : open.back());
                open.pop_back();
            }
        }
        if (is_last)
            add_mark(payload, before, LOOM_MARK_CUT, 0);
        loom_frame frame{LOOM_RECORD_MARKS, payload.data(), payload.size()};
        loom_fold_take(&fold, &frame);
        return payload;
    }

    Payload folded()
    {
        Bytes out;
        EXPECT_TRUE(loom_fold_write(&fold, &out));
        return {out.data + LOOM_FRAME_OVERHEAD, out.size - LOOM_FRAME_OVERHEAD};
    }

    static void put(loom_tally *tally, unsigned kind, const loom_schema *schema, const void *object)
    {
        Bytes payload;
        loom_put_fields(&payload, schema, object);
        loom_frame frame{kind, payload.data, payload.size};
        loom_tally_take(tally, &frame);
    }

    /* For each name: calls, unfinished, and both times and counts. */
    static std::map<std::string, Counts> figures(const std::vector<Payload> &records)
    {
        loom_tally *tally = loom_tally_new(nullptr, nullptr);
        loom_operand operand{0, 0, 0, 1};
        loom_column column{};
        column.name = const_cast<char *>("event");
        column.operands = {&operand, 1};
        loom_group_shape shape{1};
        loom_run run{};
        run.pid = 7;
        run.columns = {&column, 1};
        run.groups = {&shape, 1};
        run.probe.calls.has_readings = GetParam();
        put(tally, LOOM_RECORD_RUN, &loom_run_schema, &run);
        for (uint64_t id = 1; id <= 4; id++) {
            char text[] = {static_cast<char>('0' + id), 0};
            loom_label label{id, text};
            label.call_type = types[id];
            put(tally, LOOM_RECORD_NAME, &loom_label_schema, &label);
        }
        loom_part part{1};
        put(tally, LOOM_RECORD_PART, &loom_part_schema, &part);
        for (const Payload &payload : records) {
            loom_frame frame{LOOM_RECORD_MARKS, payload.data(), payload.size()};
            loom_tally_take(tally, &frame);
        }
        loom_tally_finish(tally, 0);
        Record<loom_process_regions, &loom_process_regions_schema> report;
        EXPECT_EQ(loom_tally_report(tally, &report), 0);
        EXPECT_EQ(strings_of(report.problems), Strings{});
        loom_tally_free(tally);

        std::map<std::string, Counts> found;
        for (const loom_list &list : {report.regions, report.functions})
            for (const loom_region &region : items<loom_region>(list)) {
                Counts &row =
                    found[region.name] = {int64_t(region.calls), int64_t(region.unfinished)};
                for (const loom_share &share : {region.inclusive, region.exclusive}) {
                    row.push_back(int64_t(share.time_ns));
                    for (const loom_total &total : items<loom_total>(share.totals))
                        row.push_back(total.count);
                }
            }
        found["overhead"] = {int64_t(report.overhead_ns)};
        return found;
    }

    std::mt19937 random{1}; // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases in every run
    Owned<loom_fold, loom_fold_free> fold;
    Row now{1000000, 500, 0, 77};
    std::vector<uint32_t> open;
    uint32_t sequence = 0;
    bool has_prices = false;
};

TEST_P(Folding, GivesTheSameFiguresWhereverItHappens)
{
    std::vector<Payload> all;
    std::vector<std::vector<Payload>> endings;
    for (int i = 1; i <= 30; i++) {
        all.push_back(next_record(i == 30));
        for (auto &ending : endings)
            ending.push_back(all.back());
        endings.push_back({folded()});
    }
    auto expected = figures(all);
    ASSERT_EQ(expected.size(), 5U);
    for (const auto &ending : endings)
        ASSERT_EQ(figures(ending), expected);
}

TEST_P(Folding, TakesOutTheOverheadThatAReaderWould)
{
    has_prices = true;
    std::vector<Payload> all;
    for (int i = 1; i <= 30; i++)
        all.push_back(next_record(i == 30));
    auto expected = figures(all);
    EXPECT_GT(expected["overhead"].at(0), 50000);
    EXPECT_EQ(figures({folded()}), expected);
}

TEST_P(Folding, AReaderThatHasTheOldPartTooCountsNothingTwice)
{
    std::vector<Payload> all = {next_record(false), next_record(false)};
    std::vector<Payload> both = {all[0], all[1], folded(), next_record(true)};
    all.push_back(both.back());
    EXPECT_EQ(figures(both), figures(all));
}

TEST_P(Folding, StopsGrowingOnceEveryPathWasTaken)
{
    auto size_after = [this](int records) {
        while (records--)
            next_record(false);
        return folded().size();
    };
    size_t early = size_after(1000);
    EXPECT_LT(size_after(9000), early * 3 / 2);
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutReadings, Folding, testing::Bool());
