#include "tests/unit/support.h"

using Frames = std::vector<std::pair<unsigned, std::string>>;

namespace
{

const Frames FRAMES = {
    {1, "header"}, {65535, ""}, {4, std::string("\0\xff\0", 3)}, {7, std::string(300, 'x')}};

struct Written {
    std::string bytes;
    std::vector<size_t> ends; /* of each record */

    Written()
    {
        Bytes out;
        loom_put_preamble(&out);
        for (const auto &[kind, payload] : FRAMES) {
            loom_put_frame(&out, kind, payload.data(), payload.size());
            ends.push_back(out.size);
        }
        bytes = text_of(out);
    }

    Frames whole_within(size_t size) const
    {
        Frames whole;
        for (size_t i = 0; i < ends.size() && ends[i] <= size; i++)
            whole.push_back(FRAMES[i]);
        return whole;
    }
};

struct Read {
    Frames frames;
    int status = 0;
    loom_error error{};

    explicit Read(const std::string &bytes, size_t piece_size = 4096)
    {
        Reader reader;
        for (size_t at = 0; at < bytes.size() && status == 0; at += piece_size) {
            std::string piece = bytes.substr(at, piece_size);
            loom_reader_feed(&reader, piece.data(), piece.size());
            loom_frame frame;
            while ((status = loom_reader_next(&reader, &frame, &error)) > 0)
                frames.emplace_back(frame.kind,
                                    std::string(frame.payload, frame.payload + frame.size));
        }
    }
};

} // namespace

TEST(Frames, ComeBackFromPiecesOfAnySize)
{
    Written stream;
    for (size_t piece_size = 1; piece_size <= stream.bytes.size(); piece_size++) {
        Read read(stream.bytes, piece_size);
        ASSERT_EQ(read.status, 0) << read.error.message;
        ASSERT_EQ(read.frames, FRAMES) << "in pieces of " << piece_size;
    }
}

TEST(Frames, HaveTheSameBytesOnEveryMachine)
{
    Bytes out;
    loom_put_preamble(&out);
    loom_put_frame(&out, 0x0102, "123456789", 9);
    std::string bytes = text_of(out);
    EXPECT_EQ(bytes.substr(0, 18), std::string("PERFLOOM\1\0\0\0\x09\0\0\0\2\1", 18));
    /* 0xcbf43926 is the published check value of CRC-32. */
    EXPECT_EQ(bytes.substr(20), std::string("\x26\x39\xf4\xcb") + "123456789");
}

TEST(Frames, AStreamCutAtAnyByteGivesItsWholeRecords)
{
    Written stream;
    for (size_t size = 0; size <= stream.bytes.size(); size++) {
        Read read(stream.bytes.substr(0, size));
        ASSERT_EQ(read.status, 0) << "cut at " << size << ": " << read.error.message;
        ASSERT_EQ(read.frames, stream.whole_within(size)) << "cut at " << size;
    }
}

TEST(Frames, EveryFlippedBitIsDetectedAndEarlierRecordsSurvive)
{
    Written stream;
    for (size_t bit = 0; bit < stream.bytes.size() * 8; bit++) {
        std::string damaged = stream.bytes;
        damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
        Read read(damaged);
        ASSERT_LT(read.status, 0) << "bit " << bit;
        ASSERT_EQ(read.error.fault, LOOM_FAULT_STREAM) << "bit " << bit;
        ASSERT_EQ(read.frames, stream.whole_within(bit / 8)) << "bit " << bit;
    }
}

TEST(Frames, DamageIsReportedWithItsPlace)
{
    Written stream;
    stream.bytes.back() = 'y';
    Read read(stream.bytes, 7);
    EXPECT_CONTAINS(read.error.message, "byte " + std::to_string(stream.ends[2]) + " is damaged");
}

TEST(Frames, ANewerVersionIsRefusedWithTheRemedy)
{
    Written stream;
    stream.bytes[8] = LOOM_FORMAT_VERSION + 1;
    Read read(stream.bytes);
    EXPECT_EQ(read.status, -EPROTONOSUPPORT);
    EXPECT_EQ(read.frames, Frames{});
    EXPECT_CONTAINS(read.error.message, "Upgrade");
}

TEST(Frames, AnotherKindOfFileIsRefusedAtItsFirstWrongByte)
{
    Read read("PERFI");
    EXPECT_EQ(read.status, -EBADMSG);
    EXPECT_CONTAINS(read.error.message, "not a perfloom stream");
}

TEST(Frames, AnOversizedRecordIsRefusedBeforeItIsBuffered)
{
    Bytes out;
    std::string payload(LOOM_MAX_PAYLOAD + 1, 'x');
    loom_put_preamble(&out);
    loom_put_frame(&out, 1, payload.data(), payload.size());
    EXPECT_EQ(Read(text_of(out).substr(0, 100)).status, -EBADMSG);
}
