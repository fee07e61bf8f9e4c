#include <set>
#include <sstream>

#include "tests/unit/support.h"

extern "C" {
#include "workload/events/open.h"
}

class Sysfs : public MadeUpMachine
{
  protected:
    /* As on AMD, where the event code has two ranges of bits. */
    void add_cpu()
    {
        add_pmu("cpu", 4,
                {"format/event config:0-7,32-35", "format/umask config:8-15",
                 "format/edge config:18", "format/ldlat config1:0-15", "format/future config9:0-7",
                 "events/Slow-Loads event=0xcd,umask=0x1,ldlat=3"});
    }

    void add_power()
    {
        add_pmu("power", 20,
                {"cpumask 0,2", "format/event config:0-7", "events/energy-pkg event=0x02",
                 "events/energy-pkg.scale 2.3283064365386962890625e-10",
                 "events/energy-pkg.unit Joules", "events/heat event=0x09",
                 "events/heat.snapshot 1"});
    }

    /* For each source: the type, the config, the weight, and the CPUs if it has any. */
    Strings sources_of(const std::string &name)
    {
        EXPECT_EQ(resolve(name), 0) << error.message;
        Strings all;
        for (const loom_source &source : items<loom_source>(event.sources)) {
            std::ostringstream text;
            text << source.attr.type << ":" << std::hex << source.attr.config << " x"
                 << source.weight << (source.cpus ? " on " : "")
                 << (source.cpus ? source.cpus : "");
            all.push_back(text.str());
        }
        return all;
    }

    size_t term_count() const
    {
        std::set<unsigned> terms;
        for (const loom_source &source : items<loom_source>(event.sources))
            terms.insert(source.term);
        return terms.size();
    }
};

TEST_F(Sysfs, TermsGoToTheBitsOfTheirFormat)
{
    add_cpu();
    EXPECT_EQ(source_of("cpu/event=0x3c,umask=2,edge/").attr.config, 0x4023cU);
    EXPECT_TRUE(event.raw_code);
    EXPECT_EQ(source_of("CPU/ Event = 60 , name=mine /").attr.config, 0x3cU);
    EXPECT_EQ(source_of("cpu/config=0x1234/").attr.config, 0x1234U);
    EXPECT_EQ(source_of("cpu/r1a8/").attr.config, 0x1a8U);
    EXPECT_EQ(source_of("cpu/event=1/k").kind, LOOM_SOURCE_CORE);
    EXPECT_EQ(event.modes, LOOM_MODE_KERNEL);
}

TEST_F(Sysfs, AValueIsSpreadOverSplitRanges)
{
    add_cpu();
    EXPECT_EQ(source_of("cpu/event=0x28f,umask=3/").attr.config, 0x20000038fU);
}

TEST_F(Sysfs, ANamedEventExpandsAndLaterTermsOverrideIt)
{
    add_cpu();
    for (const char *name : {"cpu/slow-loads/", "SLOW-LOADS"}) {
        perf_event_attr attr = source_of(name).attr;
        EXPECT_EQ((Row{attr.type, attr.config, attr.config1}), (Row{4, 0x1cd, 3})) << name;
        EXPECT_FALSE(event.raw_code);
    }
    EXPECT_EQ(source_of("cpu/slow-loads,ldlat=4/").attr.config1, 4U);
}

TEST_F(Sysfs, BadTermsAreExplained)
{
    add_cpu();
    EXPECT_CONTAINS(error_of("cpu/event=0x1000/"), "does not fit its 12 bits");
    EXPECT_CONTAINS(error_of("cpu/event=many/"), "must be a number");
    EXPECT_CONTAINS(error_of("cpu/evnt=1/"), "edge, event, future, ldlat, umask");
    EXPECT_CONTAINS(error_of("cpu/future=1/"), "can't set");
    EXPECT_CONTAINS(error_of("cpu/event=1"), "both slashes");
    EXPECT_CONTAINS(error_of("cpv/event=1/"), "This machine has: cpu.");
}

TEST_F(Sysfs, AWellKnownPmuThatIsAbsentIsAReasonAndNoError)
{
    EXPECT_EQ(sources_of("power/energy-pkg/"), Strings{});
    EXPECT_CONTAINS(event.reason, "no PMU called power");
    EXPECT_EQ(loom_machine_core_count(&machine), 0U);
}

TEST_F(Sysfs, AnEventHasItsScaleAndUnit)
{
    add_power();
    source_of("power/energy-pkg/");
    EXPECT_EQ(event.scale, 0x1p-32);
    EXPECT_STREQ(event.unit, "Joules");
    EXPECT_CONTAINS(error_of("power/energy-pkg.unit/"), "no event or term");
}

TEST_F(Sysfs, APackageEventIsCountedOncePerPackage)
{
    add_power();
    for (const char *name : {"power/energy-pkg/", "SYSTEMWIDE:power/energy-pkg/"}) {
        EXPECT_EQ(sources_of(name), Strings{"20:2 x1 on 0,2"}) << name;
        EXPECT_TRUE(event.machine_wide);
    }
}

TEST_F(Sysfs, AMomentaryLevelIsNotPassedOffAsACount)
{
    add_power();
    ASSERT_EQ(resolve("power/heat/"), 0);
    EXPECT_CONTAINS(event.reason, "not a count");
}

TEST_F(Sysfs, AnUncoreNameStandsForAllItsBoxesEachScaledApart)
{
    const Strings files = {"cpumask 0", "format/event config:0-7", "events/reads event=4"};
    add_pmu("uncore_imc_0", 30, files);
    add_pmu("uncore_imc_1", 31, files);
    add_pmu("uncore_imc_10", 32, files);
    add_pmu("uncore_imc_free_running_0", 33, files);
    for (const char *name : {"uncore_imc/reads/", "imc/event=4/"}) {
        EXPECT_EQ(sources_of(name), (Strings{"30:4 x1 on 0", "31:4 x1 on 0", "32:4 x1 on 0"}));
        EXPECT_EQ(term_count(), 3U);
    }
    EXPECT_EQ(sources_of("uncore_imc_1/reads/"), Strings{"31:4 x1 on 0"});
}

TEST_F(Sysfs, ABareNameNeverAddsUpDifferentKindsOfPmu)
{
    add_pmu("cpu", 4, {"events/refills config=1"});
    add_pmu("arm_dsu_0", 20, {"cpumask 0", "events/refills config=2", "events/snoops config=3"});
    add_pmu("arm_dsu_1", 21, {"cpumask 2", "events/refills config=2", "events/snoops config=3"});
    add_pmu("cstate_core", 22, {"cpumask 0-3", "events/c6-residency config=2"});
    add_pmu("cstate_pkg", 23, {"cpumask 0", "events/c6-residency config=2"});
    EXPECT_EQ(sources_of("refills"), Strings{"4:1 x1"});
    EXPECT_EQ(sources_of("snoops"), (Strings{"20:3 x1 on 0", "21:3 x1 on 2"}));
    EXPECT_CONTAINS(error_of("c6-residency"),
                    "cstate_core/c6-residency/ or cstate_pkg/c6-residency/");
}

TEST_F(Sysfs, AParameterOfANamedEventMustBeGiven)
{
    add_pmu("mesh", 20, {"cpumask 0", "format/node config:8-15", "events/flits config=1,node=?"});
    for (const char *name : {"mesh/flits/", "flits", "mesh/flits,node=?/"})
        EXPECT_CONTAINS(error_of(name), "needs a value for 'node'");
    EXPECT_EQ(source_of("mesh/flits, Node = 2/").attr.config, 0x201U);
}

TEST_F(Sysfs, ATopDownShareIsToldToFollowSlots)
{
    add_pmu("cpu", 4, {"events/slots config=0x400", "events/topdown-be-bound config=0x8300"});
    EXPECT_FALSE(source_of("cpu/slots/").needs_slots);
    loom_source share = source_of("cpu/topdown-be-bound/");
    if (loom_call_is_blocked())
        GTEST_SKIP() << "perf_event_open is blocked here, and every reason says so";
    loom_event_explain(&event, &share, &machine, EINVAL);
    EXPECT_CONTAINS(event.reason, "{slots,");
}

TEST_F(Sysfs, TheSameCodeIsAPlainEventOnACpuWithoutSlots)
{
    add_cpu();
    EXPECT_FALSE(source_of("r8300").needs_slots);
}

TEST_F(Sysfs, ASystemWideEventIsCountedOnEveryOnlineCpu)
{
    EXPECT_EQ(sources_of("systemwide:page-faults:u"), Strings{"1:2 x1 on 0-3"});
    EXPECT_TRUE(event.machine_wide);
    EXPECT_EQ(sources_of("page-faults"), Strings{"1:2 x1"});
    EXPECT_FALSE(event.machine_wide);
}

TEST_F(Sysfs, IntelHybridCountsAGenericEventOnBothKindsOfCore)
{
    add_intel_hybrid();
    EXPECT_EQ(sources_of("instructions"), (Strings{"0:a00000001 x1", "0:400000001 x1"}));
    EXPECT_EQ(term_count(), 1U);
    EXPECT_EQ(sources_of("r1c0"), (Strings{"10:1c0 x1", "4:1c0 x1"}));
    EXPECT_EQ(sources_of("page-faults"), Strings{"1:2 x1"});
}

TEST_F(Sysfs, AnEventOfOneKindOfCoreGetsAWeightlessClockOnTheOther)
{
    add_intel_hybrid();
    for (const char *name : {"cpu_core/event=0x82/", "big-only"}) {
        EXPECT_EQ(sources_of(name), (Strings{"0:a00000000 x0", "4:82 x1"})) << name;
        EXPECT_EQ(term_count(), 1U);
        EXPECT_STREQ(event.note, "counted on the cpu_core cores only");
    }
}

TEST_F(Sysfs, ANameThatBothKindsOfCoreHaveUsesTheCodeOfEach)
{
    add_intel_hybrid();
    EXPECT_EQ(sources_of("both-kinds"), (Strings{"10:71 x1", "4:81 x1"}));
    EXPECT_EQ(term_count(), 1U);
    EXPECT_EQ(event.term_count, 1U);
    EXPECT_STREQ(event.note, "");
}

TEST_F(Sysfs, SystemWideOnAHybridCpuUsesTheCpusOfEachKind)
{
    add_intel_hybrid();
    EXPECT_EQ(sources_of("SYSTEMWIDE:cycles"),
              (Strings{"0:a00000000 x1 on 2-3", "0:400000000 x1 on 0-1"}));
    EXPECT_EQ(term_count(), 2U);
}

TEST_F(Sysfs, SystemWideKeepsTheKindsOfCoreApartForANameThatBothHave)
{
    add_intel_hybrid();
    EXPECT_EQ(sources_of("SYSTEMWIDE:both-kinds"), (Strings{"10:71 x1 on 2-3", "4:81 x1 on 0-1"}));
    EXPECT_EQ(term_count(), 2U);
}

TEST_F(Sysfs, BigLittleUsesEachPmusOwnNameForAGenericEvent)
{
    add_big_little();
    EXPECT_EQ(sources_of("instructions"), (Strings{"8:8 x1", "9:8 x1"}));
    EXPECT_EQ(term_count(), 1U);
    EXPECT_EQ(sources_of("armv8_cortex_a72/inst_retired/"), (Strings{"8:11 x0", "9:8 x1"}));
}

TEST_F(Sysfs, AKindOfCoreThatIsAllOfflineIsLeftOut)
{
    add_intel_hybrid();
    add_pmu("cpu_atom", 10, {"cpus "});
    EXPECT_EQ(loom_machine_core_count(&machine), 1U);
    EXPECT_EQ(sources_of("instructions"), Strings{"0:1 x1"});
}
