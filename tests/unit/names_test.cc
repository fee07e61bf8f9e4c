#include <linux/hw_breakpoint.h>

#include <random>

#include "tests/unit/support.h"

/* After the kernel's header, because libpfm4 has a copy of it and yields to the original. */
#include <perfmon/pfmlib_perf_event.h>

extern "C" {
#include "workload/events/spelling.h"
}

class Names : public MadeUpMachine
{
  protected:
    Row code_of(const std::string &name)
    {
        perf_event_attr attr = source_of(name).attr;
        return {attr.type, attr.config};
    }

    unsigned modes_of(const std::string &name)
    {
        source_of(name);
        return event.modes;
    }
};

TEST_F(Names, PerfsAndLibpfmsSpellingsAgreeInAnyLetterCase)
{
    for (const char *name : {"page-faults", "faults", "PAGE-FAULTS", "PERF_COUNT_SW_PAGE_FAULTS",
                             "perf_count_sw_page_faults", "perf::Page-Faults", " faults "}) {
        EXPECT_EQ(code_of(name), (Row{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS})) << name;
        EXPECT_STREQ(event.name, name);
        EXPECT_STREQ(event.generic, "page-faults");
    }
    for (const char *name : {"cycles", "CPU-cycles", "PERF_COUNT_HW_CPU_CYCLES"})
        EXPECT_EQ(code_of(name), (Row{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES})) << name;
    EXPECT_EQ(code_of("l1-dcache-load-misses"), (Row{PERF_TYPE_HW_CACHE, 0x10000}));
    EXPECT_EQ(code_of("LLC-stores"), (Row{PERF_TYPE_HW_CACHE, 0x102}));
}

TEST_F(Names, EveryGenericNameThatLibpfmKnowsHasTheSameCodeThere)
{
    Strings names;
    loom_visitor collect{[](void *context, const loom_name *name) {
                             auto *all = static_cast<Strings *>(context);
                             all->emplace_back(name->name);
                             for (const char *const *alias = name->aliases; *alias; alias++)
                                 all->emplace_back(*alias);
                         },
                         &names};
    loom_visit_generic(&collect);
    ASSERT_EQ(pfm_initialize(), PFM_SUCCESS);
    size_t compared = 0;
    for (const std::string &name : names) {
        perf_event_attr theirs{};
        pfm_perf_encode_arg_t argument{&theirs, nullptr, sizeof argument};
        if (pfm_get_os_event_encoding(("perf::" + name).c_str(), PFM_PLM3, PFM_OS_PERF_EVENT,
                                      &argument) != PFM_SUCCESS)
            continue;
        EXPECT_EQ(code_of(name), (Row{theirs.type, theirs.config})) << name;
        compared++;
    }
    if (compared == 0)
        GTEST_SKIP() << "libpfm4 has no perf PMU here: the kernel lacks perf_event, or "
                        "LIBPFM_FORCE_PMU is set";
    EXPECT_GT(compared, names.size() * 3 / 4);
}

TEST_F(Names, ModifiersChooseTheModes)
{
    EXPECT_EQ(modes_of("cycles"), LOOM_MODE_ALL);
    EXPECT_FALSE(event.modes_chosen);
    EXPECT_EQ(modes_of("cycles:u"), LOOM_MODE_USER);
    EXPECT_TRUE(event.modes_chosen);
    EXPECT_EQ(modes_of("CYCLES:K"), LOOM_MODE_KERNEL);
    EXPECT_EQ(modes_of("cycles:uk"), LOOM_MODE_USER | LOOM_MODE_KERNEL);
    EXPECT_EQ(modes_of("cycles:u:k"), LOOM_MODE_USER | LOOM_MODE_KERNEL);
    EXPECT_EQ(modes_of("cycles:upp"), LOOM_MODE_USER);
    EXPECT_EQ(modes_of("cycles:h"), LOOM_MODE_HYPERVISOR);
    EXPECT_EQ(modes_of("cycles:H"), LOOM_MODE_ALL);
    EXPECT_TRUE(event.host_only);
}

TEST_F(Names, LibpfmsOwnModifiersAreHeeded)
{
    if (resolve("perf::cycles:u=1") < 0)
        GTEST_SKIP() << "libpfm4 has no perf PMU here: " << error.message;
    EXPECT_EQ(event.modes, LOOM_MODE_USER);
    EXPECT_FALSE(event.host_only || event.guest_only);
    EXPECT_EQ(modes_of("perf::cycles:u=1:k"), LOOM_MODE_USER | LOOM_MODE_KERNEL);
    source_of("perf::cycles:mg");
    EXPECT_TRUE(event.guest_only && !event.host_only);
    source_of("perf::cycles:mh=1");
    EXPECT_TRUE(event.host_only && !event.guest_only);
    EXPECT_CONTAINS(error_of("perf::cycles:k=0"), "neither user nor kernel mode");
}

TEST_F(Names, AProbeInAProgramNeedsNoKernelMode)
{
    add_file("kernel/tracing/events/probe_libc/malloc/id", "2001");
    add_file("kernel/tracing/events/probe_libc/mall/id", "2002");
    add_file("kernel/tracing/uprobe_events", "p:probe_libc/malloc /lib/libc.so.6:0x98930");
    source_of("probe_libc:malloc:u");
    EXPECT_STREQ(event.reason, "");
    source_of("probe_libc:mall:u");
    EXPECT_CONTAINS(event.reason, "always read 0");
}

TEST_F(Names, APatternIsSentToTheList)
{
    EXPECT_CONTAINS(error_of("sched:sched_*"), "`perfloom list 'sched:sched_*'`");
}

TEST_F(Names, AKernelEventInUserModeIsRefusedRatherThanZero)
{
    for (const char *name : {"context-switches:u", "migrations:u"}) {
        ASSERT_EQ(resolve(name), 0);
        EXPECT_CONTAINS(event.reason, "always read 0");
    }
    ASSERT_EQ(resolve("context-switches:k"), 0);
    EXPECT_STREQ(event.reason, "");
}

TEST_F(Names, AClockIsInNanosecondsAndSaysThatItIgnoresModes)
{
    EXPECT_EQ(source_of("task-clock:u").kind, LOOM_SOURCE_SOFTWARE);
    EXPECT_STREQ(event.unit, "ns");
    EXPECT_CONTAINS(event.note, "whatever the modifier");
}

TEST_F(Names, ARawCodeIsHexadecimalAndMarkedAsUnchecked)
{
    for (const char *name : {"r1c0", "R1C0", "r0x1c0", "r01c0:u"}) {
        EXPECT_EQ(code_of(name), (Row{PERF_TYPE_RAW, 0x1c0})) << name;
        EXPECT_TRUE(event.raw_code) << name;
    }
}

TEST_F(Names, ABreakpointHasAnAddressALengthAndAnAccess)
{
    const std::pair<const char *, Row> cases[] = {
        {"mem:0x1000", {0x1000, 4, HW_BREAKPOINT_RW}},
        {"MEM:0x1000/8:W", {0x1000, 8, HW_BREAKPOINT_W}},
        {"mem:4098:r", {4098, 2, HW_BREAKPOINT_R}},
        {"mem:0x1001:w:u", {0x1001, 1, HW_BREAKPOINT_W}},
    };
    for (const auto &[name, expected] : cases) {
        perf_event_attr attr = source_of(name).attr;
        EXPECT_EQ(attr.type, PERF_TYPE_BREAKPOINT) << name;
        EXPECT_EQ((Row{attr.bp_addr, attr.bp_len, attr.bp_type}), expected) << name;
    }
}

TEST_F(Names, ABadBreakpointSaysWhichPartIsWrong)
{
    EXPECT_CONTAINS(error_of("mem:main:w"), "'main' is not an address");
    EXPECT_CONTAINS(error_of("mem:0x1000:z"), "'z' is not a kind of access");
    EXPECT_CONTAINS(error_of("mem:0x1000/3:w"), "1, 2, 4 or 8");
}

TEST_F(Names, ATracepointTakesItsCodeFromTracefs)
{
    for (const char *name : {"sched:sched_switch", "SCHED:Sched_Switch"})
        EXPECT_EQ(code_of(name), (Row{PERF_TYPE_TRACEPOINT, 316})) << name;
}

TEST_F(Names, AMisspeltNameGetsTheNearest)
{
    EXPECT_CONTAINS(error_of("page-fualts"), "The nearest names are: page-faults");
    EXPECT_EQ(error.fault, LOOM_FAULT_UNKNOWN_EVENT);
    EXPECT_CONTAINS(error_of("instrutions:u"), "The nearest names are: instructions");
    EXPECT_CONTAINS(error_of("PERF_COUNT_HW_INSTRUCTION"), "PERF_COUNT_HW_INSTRUCTIONS");
    EXPECT_CONTAINS(error_of("sched:sched_swich"), "sched:sched_switch");
    EXPECT_EQ(error_of("qqqqzzzzqqqq").find("nearest"), std::string::npos);
}

TEST_F(Names, AnotherCpusEventIsRealButCannotBeCounted)
{
#if defined(__x86_64__)
    ASSERT_EQ(resolve("knc::CPU_CLK_UNHALTED"), 0) << error.message;
#else
    ASSERT_EQ(resolve("arm_xgene::CPU_CYCLES"), 0) << error.message;
#endif
    EXPECT_CONTAINS(event.reason, "this machine does not have");
}

TEST_F(Names, BadInputIsRefusedByName)
{
    for (const char *name : {"", " ", ":", ":u", "::", "/", "//", "r", "rxyz", "r10000000000000000",
                             "cycles:z", "SYSTEMWIDE:", "mem:", "%s%n", "\xff\xfe", "../..:id"})
        EXPECT_CONTAINS(error_of(name), std::string("'") + name + "'");
    EXPECT_CONTAINS(error_of(std::string(LOOM_MAX_NAME + 1, 'x')), "longer than the limit");
}

TEST_F(Names, AListInOneStringIsRefusedRatherThanCutToItsFirstEvent)
{
    for (const char *name : {"cycles,instructions", "{cycles,instructions}", "cycles:u,faults"})
        EXPECT_CONTAINS(error_of(name), "it is a list");
}

TEST_F(Names, AnyStringGivesSourcesAReasonOrAnError)
{
    add_pmu("cpu", 4, {"format/event config:0-7", "events/loop loop"});
    const Strings pieces = {"cpu",         "/",
                            "/",           ":",
                            "::",          ",",
                            "=",           "event",
                            "0x",          "1",
                            "r",           "u",
                            "mem:",        " ",
                            "loop",        "perf",
                            "*",           "sched",
                            "cpu/",        "cycles",
                            "SYSTEMWIDE:", std::string(120, 'a')};
    std::mt19937 random(1);
    for (int round = 0; round < 500; round++) {
        std::string name;
        for (size_t count = 1 + random() % 6; count > 0; count--)
            name += pieces[random() % pieces.size()];
        bool answered = resolve(name) < 0 ? error.message[0] != '\0'
                                          : event.sources.count > 0 || event.reason[0] != '\0';
        ASSERT_TRUE(answered) << name;
    }
}
