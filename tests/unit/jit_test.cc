#include <random>

#include "tests/unit/workshop.h"

extern "C" {
#include "workload/symbols/jit.h"
}

class JitMap : public Workshop
{
  protected:
    JitMap() : map(loom_jit_map_open(open(path("map").c_str(), O_RDONLY | O_CREAT, 0600)))
    {
    }

    ~JitMap() override
    {
        loom_jit_map_free(map);
    }

    bool add(const std::string &text)
    {
        write("map", text, true);
        return loom_jit_map_update(map);
    }

    std::string name(uint64_t address)
    {
        const loom_jit_symbol *symbol = loom_jit_map_find(map, address);
        return symbol ? symbol->name : "?";
    }

    loom_jit_map *const map;
};

TEST_F(JitMap, ReadsTheSpellingsOfCompilers)
{
    EXPECT_TRUE(add("1000 10 py::f:/a b.py\n0x2000 0X1F  JS:*g h\r\nffffffffffffffff\t1\tlast\n"));
    EXPECT_EQ(name(0xfff), "?");
    EXPECT_EQ(name(0x100f), "py::f:/a b.py");
    EXPECT_EQ(name(0x1010), "?");
    EXPECT_EQ(name(0x201e), "JS:*g h");
    EXPECT_EQ(name(UINT64_MAX), "last");
}

TEST_F(JitMap, SkipsGarbage)
{
    add("10 10 good\n\nwords\n10\n10 10\n10 10 \r\n10 0 empty\n10 -1 negative\n10 10x joined\n"
        "10 ffffffffffffffff wraps\n10000000000000010 1 wide\n20 1 after\n");
    EXPECT_EQ(name(0x10), "good");
    EXPECT_EQ(name(0x20), "after");
    EXPECT_EQ(name(UINT64_MAX), "?");
}

TEST_F(JitMap, WaitsForTheEndOfALine)
{
    EXPECT_FALSE(add("10 10 ha"));
    EXPECT_EQ(name(0x10), "?");
    EXPECT_TRUE(add("lf\n"));
    EXPECT_EQ(name(0x10), "half");
    EXPECT_FALSE(add(""));
}

TEST_F(JitMap, CutsAnOverlongLine)
{
    add("10 10 " + std::string(100000, 'x') + "\n20 10 next\n");
    EXPECT_EQ(name(0x10), std::string(LOOM_MAX_FUNCTION_NAME - 1, 'x'));
    EXPECT_EQ(name(0x20), "next");
}

TEST_F(JitMap, StartsAgainWhenTheFileShrinksAndKeepsOldSymbols)
{
    add("10 10 the first\n30 1");
    const loom_jit_symbol *first = loom_jit_map_find(map, 0x10);
    write("map", "20 10 new\n");
    EXPECT_TRUE(loom_jit_map_update(map));
    EXPECT_EQ(name(0x10), "?");
    EXPECT_EQ(name(0x20), "new");
    EXPECT_STREQ(first->name, "the first");
}

TEST_F(JitMap, ALaterLineOverridesOnlyWhatItOverlaps)
{
    std::mt19937 random(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp): a failure has to repeat. */
    Strings expected(256, "?");
    for (int i = 0; i < 300; i++) {
        size_t start = random() % 200, size = 1 + random() % 50;
        add((std::ostringstream() << std::hex << start << " " << size << " " << std::dec << i
                                  << "\n")
                .str());
        std::fill_n(&expected[start], size, std::to_string(i));
        for (size_t address = 0; address < expected.size(); address++)
            ASSERT_EQ(name(address), expected[address]);
    }
}

/* Work that grew with the size of the map, for each update, would run into the time limit. */
TEST_F(JitMap, ManySmallUpdatesStayCheap)
{
    std::ofstream file(path("map"));
    for (uint64_t address = 200000; address > 0; address--) {
        file << std::hex << address << " 1 f\n";
        if (address % 4 == 1) {
            file.flush();
            ASSERT_TRUE(loom_jit_map_update(map));
            ASSERT_EQ(loom_jit_map_find(map, address)->start, address);
        }
    }
}
