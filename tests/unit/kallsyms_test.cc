#include "tests/unit/workshop.h"

extern "C" {
#include "workload/symbols/kernel.h"
}

class Kallsyms : public Workshop
{
  protected:
    ~Kallsyms() override
    {
        loom_kernel_symbols_free(symbols);
    }

    bool parse(const std::string &text)
    {
        write("kallsyms", text);
        symbols = loom_kernel_symbols_read(path("kallsyms").c_str());
        return symbols != nullptr;
    }

    std::string name(uint64_t address)
    {
        const char *module = "stale";
        const char *function = loom_kernel_symbols_find(symbols, address, &module);
        return (function ? function : "?") + (module ? std::string(" in ") + module : "");
    }

    loom_kernel_symbols *symbols = nullptr;
};

TEST_F(Kallsyms, NamesOnlyText)
{
    ASSERT_TRUE(parse("0000000000000000 A fixed_percpu_data\n"
                      "ffffffff81000000 T _stext\n"
                      "ffffffff81000000 t startup\n"
                      "ffffffff81000100 T __sched_text_start\n"
                      "ffffffff81000100 t __schedule\n"
                      "ffffffff81000180 t $x\n"
                      "garbage\n"
                      "ffffffff81000200 W weak.isra.0\n"
                      "ffffffff81100000 T __last_mark\n"
                      "ffffffff81100000 T _etext\n"
                      "ffffffff81200000 D jiffies"));
    EXPECT_EQ(name(0x10), "?");
    EXPECT_EQ(name(0xffffffff81000000), "startup");
    EXPECT_EQ(name(0xffffffff810001ff), "__schedule");
    EXPECT_EQ(name(0xffffffff810fffff), "weak");
    EXPECT_EQ(name(0xffffffff81100000), "?");
    EXPECT_EQ(name(0xffffffff81200000), "?");
}

TEST_F(Kallsyms, NamesModulesAndBpfProgramsInAnyOrder)
{
    ASSERT_TRUE(parse("ffffffffc0200100 t second\t[ext4]\n"
                      "ffffffffc0200000 T first\t[ext4]\n"
                      "ffffffffc0200200 d table\t[ext4]\n"
                      "ffffffffc0000000 t bpf_prog_6deef7357e7b4530_filter\t[bpf]\n"));
    EXPECT_EQ(name(0xffffffffc02000ff), "first in ext4");
    EXPECT_EQ(name(0xffffffffc0200100), "second in ext4");
    EXPECT_EQ(name(0xffffffffc0200200), "?");
    EXPECT_EQ(name(0xffffffffc0000040), "bpf_prog_6deef7357e7b4530_filter in bpf");
    EXPECT_EQ(name(0xffffffffc0100000), "?");
}

TEST_F(Kallsyms, HiddenAddressesAndAMissingFileGiveNothing)
{
    EXPECT_FALSE(parse("0000000000000000 T _stext\n0000000000000000 T schedule\n"));
    EXPECT_EQ(loom_kernel_symbols_read(path("none").c_str()), nullptr);
}
