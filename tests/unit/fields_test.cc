#include <cstring>
#include <random>

#include "tests/unit/support.h"

using namespace std::string_literals;
using RunRecord = Record<loom_run, &loom_run_schema>;

namespace
{

std::string encode(const loom_schema &schema, const void *object)
{
    Bytes out;
    loom_put_preamble(&out);
    loom_put_record(&out, 2, &schema, object);
    Reader reader;
    loom_frame frame{};
    loom_error error{};
    loom_reader_feed(&reader, out.data, out.size);
    EXPECT_EQ(loom_reader_next(&reader, &frame, &error), 1) << error.message;
    return {frame.payload, frame.payload + frame.size};
}

int decode(const std::string &payload, const loom_schema &schema, void *object)
{
    /* A block of just this size, so that ASan sees a read past its end. */
    std::vector<uint8_t> bytes(payload.begin(), payload.end());
    loom_frame frame{2, bytes.data(), bytes.size()};
    loom_error error{};
    return loom_get_record(&frame, &schema, object, &error);
}

std::string encoded_run()
{
    RunRecord run;
    add_strings(run.argv, {"prog", "", "\xff not UTF-8"});
    run.period_ns = UINT64_MAX;
    auto &column = append<loom_column>(run.columns);
    column.name = strdup("energy");
    column.unit = strdup("");
    column.scale = 0x1p-32;
    append(column.operands, loom_operand{1, 2, 3, INT64_MIN});
    append(column.operands, loom_operand{});
    append(run.groups, loom_group_shape{5});
    return encode(loom_run_schema, &run);
}

} // namespace

TEST(Fields, EveryTypeComesBackAsItWas)
{
    RunRecord run;
    ASSERT_EQ(decode(encoded_run(), loom_run_schema, &run), 0);
    EXPECT_EQ(strings_of(run.argv), (Strings{"prog", "", "\xff not UTF-8"}));
    EXPECT_EQ(run.cwd, nullptr);
    EXPECT_EQ(run.period_ns, UINT64_MAX);
    EXPECT_EQ(items<loom_group_shape>(run.groups).at(0).size, 5U);
    loom_column column = items<loom_column>(run.columns).at(0);
    EXPECT_STREQ(column.name, "energy");
    EXPECT_STREQ(column.unit, "");
    EXPECT_EQ(column.scale, 0x1p-32);
    auto operands = items<loom_operand>(column.operands);
    ASSERT_EQ(operands.size(), 2U);
    EXPECT_EQ((Row{operands[0].group, operands[0].member, operands[0].term}), (Row{1, 2, 3}));
    EXPECT_EQ(operands[0].weight, INT64_MIN);
    EXPECT_EQ(operands[1].weight, 0);
}

TEST(Fields, AreInTheWireFormatOfProtocolBuffers)
{
    loom_end end{-11, 0, 300};
    EXPECT_EQ(encode(loom_end_schema, &end), "\x08\x15\x18\xac\x02");
}

TEST(Fields, UnknownTagsAreSkipped)
{
    std::string number_100 = "\xa0\x06\x7f";
    std::string bytes_101 = "\xaa\x06\x02\x08\x01";
    loom_started started{};
    ASSERT_EQ(
        decode("\x08\x2a" + number_100 + bytes_101 + "\x10\x07", loom_started_schema, &started), 0);
    EXPECT_EQ(started.pid, 42U);
    EXPECT_EQ(started.monotonic_ns, 7U);
}

TEST(Fields, DecodingReplacesWhatWasThere)
{
    RunRecord run;
    ASSERT_EQ(decode(encoded_run(), loom_run_schema, &run), 0);
    ASSERT_EQ(decode("\x0a\x01z", loom_run_schema, &run), 0);
    EXPECT_EQ(strings_of(run.argv), Strings{"z"});
    EXPECT_EQ(run.columns.count, 0U);
    EXPECT_EQ(run.period_ns, 0U);
}

TEST(Fields, MalformedInputIsRefusedAndLeavesNothing)
{
    const std::pair<const char *, std::string> cases[] = {
        {"a key with no value", "\x18"},
        {"a number cut short", "\x18\x80"},
        {"a number of eleven bytes", "\x18" + std::string(10, '\x80') + "\x01"},
        {"a text longer than the record", "\x12\x05xy"},
        {"a length near 2^64", "\x12" + std::string(9, '\xff') + "\x01"},
        {"a number for a text", "\x10\x01"},
        {"a text for a number", "\x1a\x01x"},
        {"an unknown wire type", "\x1d\0\0\0\0"s},
        {"a malformed item", "\x22\x01\x80"},
    };
    for (const auto &[what, tail] : cases) {
        RunRecord run;
        EXPECT_EQ(decode(encoded_run() + tail, loom_run_schema, &run), -EBADMSG) << what;
        EXPECT_EQ(run.argv.count + run.columns.count + run.period_ns, 0U) << what;
    }
}

TEST(Fields, RandomDamageIsRefusedOrGivesAValidRecord)
{
    std::mt19937 random(1);
    const std::string good = encoded_run();
    for (int round = 0; round < 5000; round++) {
        std::string payload = good;
        payload[random() % payload.size()] = static_cast<char>(random());
        RunRecord run, again;
        int status = decode(payload, loom_run_schema, &run);
        ASSERT_TRUE(status == 0 || status == -EBADMSG) << round;
        std::string encoded = encode(loom_run_schema, &run);
        ASSERT_EQ(decode(encoded, loom_run_schema, &again), 0) << round;
        ASSERT_EQ(encode(loom_run_schema, &again), encoded) << round;
    }
}
