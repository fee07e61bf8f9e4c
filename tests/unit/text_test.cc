#include "tests/unit/support.h"

#include <fcntl.h>

extern "C" {
#include "workload/base/files.h"
#include "workload/base/text.h"
}

using List = Owned<loom_list, loom_list_free>;

TEST(Text, APrefixMatchesInAnyLetterCase)
{
    EXPECT_STREQ(loom_after_prefix("MEM:0x10", "mem:"), "0x10");
    EXPECT_STREQ(loom_after_prefix("mem:", "mem:"), "");
    EXPECT_EQ(loom_after_prefix("me", "mem:"), nullptr);
}

TEST(Text, AListOfTheKernelIsReadBeyondItsFirstPage)
{
    char text[8192];
    ASSERT_EQ(loom_read_text(AT_FDCWD, text, sizeof text, "/proc/self/smaps"), 0);
    EXPECT_GT(strlen(text), sizeof text - 100);
}

TEST(Text, TrimmingKeepsInnerSpace)
{
    char padded[] = " \t a b\r\n";
    char blank[] = " \n ";
    EXPECT_STREQ(loom_trim(padded), "a b");
    EXPECT_STREQ(loom_trim(blank), "");
}

TEST(Text, AppendingCutsWhatDoesNotFit)
{
    char text[8] = "ab";
    loom_append(text, sizeof text, "%d", 123);
    EXPECT_STREQ(text, "ab123");
    loom_append(text, sizeof text, "%s", "wxyz");
    loom_append(text, sizeof text, "more");
    EXPECT_STREQ(text, "ab123wx");
}

TEST(Numbers, AreDecimalOrHexadecimalButNeverOctal)
{
    const std::pair<const char *, uint64_t> cases[] = {
        {"0", 0}, {"010", 10}, {"0x3c", 60}, {"0XfF", 255}, {"18446744073709551615", UINT64_MAX}};
    for (auto [text, expected] : cases) {
        uint64_t number = 1;
        EXPECT_TRUE(loom_parse_number(text, &number)) << text;
        EXPECT_EQ(number, expected) << text;
    }
}

TEST(Numbers, RefuseSignsSpacesAndOverflow)
{
    uint64_t number;
    for (const char *text : {"", "0x", "-1", "+1", " 1", "1 ", "3c", "1.5", "0x0x1",
                             "18446744073709551616", "0x10000000000000000"})
        EXPECT_FALSE(loom_parse_number(text, &number)) << text;
}

TEST(Ranges, ExpandInTheOrderGiven)
{
    const std::pair<const char *, std::vector<int>> cases[] = {
        {"", {}}, {"7", {7}}, {"0-3,8", {0, 1, 2, 3, 8}}, {"32-33,4-4,0", {32, 33, 4, 0}}};
    for (const auto &[text, expected] : cases) {
        List members;
        EXPECT_TRUE(loom_parse_ranges(text, &members)) << text;
        EXPECT_EQ(items<int>(members), expected) << text;
    }
}

TEST(Ranges, RefuseWhatIsMalformedOrHuge)
{
    for (const char *text :
         {"3-1", "-1", "1-", "1,,2", "1;2", "a", "1-2-3", "0-4000000000", "99999999999999999999"}) {
        List members;
        EXPECT_FALSE(loom_parse_ranges(text, &members)) << text;
    }
}
