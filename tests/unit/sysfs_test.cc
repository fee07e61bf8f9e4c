#include <set>
#include <sstream>

#include "tests/unit/support.h"

extern "C" {
#include "workload/events/open.h"
}

class Sysfs : public MadeUpMachine
{
  protected:
    void add_power()
    {
        add_pmu("power", 20,
                {"cpumask 0,2", "format/event config:0-7", "events/energy-pkg event=0x02",
                 "events/energy-pkg.scale 2.3283064365386962890625e-10",
                 "events/energy-pkg.unit Joules"});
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
    add_zen();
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
    add_zen();
    EXPECT_EQ(source_of("cpu/event=0x28f,umask=3/").attr.config, 0x20000038fU);
}

TEST_F(Sysfs, ANamedEventExpandsAndLaterTermsOverrideIt)
{
    add_ice_lake();
    for (const char *name : {"cpu/mem-loads/", "MEM-LOADS"}) {
        perf_event_attr attr = source_of(name).attr;
        EXPECT_EQ((Row{attr.type, attr.config, attr.config1}), (Row{4, 0x1cd, 3})) << name;
        EXPECT_FALSE(event.raw_code);
    }
    EXPECT_EQ(source_of("cpu/mem-loads,ldlat=4/").attr.config1, 4U);
}

TEST_F(Sysfs, BadTermsAreExplained)
{
    add_zen();
    add_pmu("arm_spe_0", 12, {"format/inv_event_filter config3:0-63"});
    EXPECT_CONTAINS(error_of("cpu/event=0x1000/"), "does not fit its 12 bits");
    EXPECT_CONTAINS(error_of("cpu/event=many/"), "must be a number");
    EXPECT_CONTAINS(error_of("cpu/evnt=1/"), "edge, event, umask");
    EXPECT_CONTAINS(error_of("arm_spe_0/inv_event_filter=1/"), "can't set");
    EXPECT_CONTAINS(error_of("cpu/event=1"), "both slashes");
    EXPECT_CONTAINS(error_of("cpv/event=1/"), "This machine has: arm_spe_0, cpu, ibs_op.");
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
    add_pmu("msr", 12,
            {"format/event config:0-63", "events/cpu_thermal_margin event=0x07",
             "events/cpu_thermal_margin.snapshot 1"});
    ASSERT_EQ(resolve("msr/cpu_thermal_margin/"), 0);
    EXPECT_CONTAINS(event.reason, "not a count");
}

TEST_F(Sysfs, AnUncoreNameStandsForAllItsBoxesEachScaledApart)
{
    const Strings files = {"cpumask 0", "format/event config:0-7", "format/umask config:8-15",
                           "events/cas_count_read event=0x04,umask=0x03"};
    add_pmu("uncore_imc_0", 30, files);
    add_pmu("uncore_imc_1", 31, files);
    add_pmu("uncore_imc_10", 32, files);
    add_pmu("uncore_imc_free_running_0", 33, {files.begin(), files.end() - 1});
    for (const char *name :
         {"uncore_imc/cas_count_read/", "imc/event=4,umask=3/", "cas_count_read"}) {
        EXPECT_EQ(sources_of(name),
                  (Strings{"30:304 x1 on 0", "31:304 x1 on 0", "32:304 x1 on 0"}));
        EXPECT_EQ(term_count(), 3U);
    }
    EXPECT_EQ(sources_of("uncore_imc_1/cas_count_read/"), Strings{"31:304 x1 on 0"});
}

TEST_F(Sysfs, BoxesAreAddedHoweverTheirDriverNumbersThem)
{
    const struct {
        const char *family, *event, *boxes[2];
    } kinds[] = {
        {"arm_dmc620", "clk_request", {"arm_dmc620_10008c", "arm_dmc620_10008d"}},
        {"hisi_sccl_l3c", "rd_cpipe", {"hisi_sccl1_l3c8", "hisi_sccl3_l3c0"}},
        {"hisi_sccl_ddrc", "flux_rd", {"hisi_sccl1_ddrc0_0", "hisi_sccl1_ddrc0_1"}},
        {"imx8_ddr", "read-cycles", {"imx8_ddr0", "imx8_ddr1"}},
    };
    unsigned type = 20;
    for (const auto &kind : kinds)
        for (const char *box : kind.boxes)
            add_pmu(box, type++,
                    {"cpumask 0", "format/event config:0-7",
                     std::string("events/") + kind.event + " event=0x1"});
    for (const auto &kind : kinds) {
        EXPECT_EQ(sources_of(kind.event).size(), 2U) << kind.event;
        EXPECT_EQ(sources_of(std::string(kind.family) + "/event=1/").size(), 2U) << kind.family;
        EXPECT_EQ(sources_of(std::string(kind.boxes[0]) + "/event=1/").size(), 1U) << kind.family;
    }
}

TEST_F(Sysfs, ABareNameNeverAddsUpDifferentKindsOfPmu)
{
    const std::string format = "format/event config:0-15";
    const std::string refills = "events/l3d_cache_refill event=0x2a";
    const std::string writes = "events/l3d_cache_wb event=0x2c";
    add_pmu("armv8_pmuv3_0", 8, {"cpus 0-3", format, refills});
    add_pmu("arm_dsu_0", 20, {"cpumask 0", format, refills, writes});
    add_pmu("arm_dsu_1", 21, {"cpumask 2", format, refills, writes});
    add_pmu("cstate_core", 22, {"cpumask 0-3", format, "events/c6-residency event=0x02"});
    add_pmu("cstate_pkg", 23, {"cpumask 0", format, "events/c6-residency event=0x02"});
    EXPECT_EQ(sources_of("l3d_cache_refill"), Strings{"8:2a x1"});
    EXPECT_EQ(sources_of("l3d_cache_wb"), (Strings{"20:2c x1 on 0", "21:2c x1 on 2"}));
    EXPECT_CONTAINS(error_of("c6-residency"),
                    "cstate_core/c6-residency/ or cstate_pkg/c6-residency/");
}

TEST_F(Sysfs, AParameterOfANamedEventMustBeGiven)
{
    add_pmu("dwc_rootport_3018", 20,
            {"cpumask 0", "format/eventid config:0-15", "format/type config:16-19",
             "format/lane config:20-27", "events/tx_ack_dllp eventid=0x600,type=0x1,lane=?"});
    for (const char *name :
         {"dwc_rootport/tx_ack_dllp/", "tx_ack_dllp", "dwc_rootport/tx_ack_dllp,lane=?/"})
        EXPECT_CONTAINS(error_of(name), "needs a value for 'lane'");
    EXPECT_EQ(source_of("dwc_rootport/tx_ack_dllp, Lane = 2/").attr.config, 0x210600U);
}

TEST_F(Sysfs, AGenericNameAfterAPmuIsWhatThePmuListsOrElseTheKernelsCode)
{
    add_ice_lake();
    EXPECT_EQ(sources_of("cpu/cycles/"), Strings{"4:3c x1"});
    EXPECT_STREQ(event.generic, "cycles");
    EXPECT_EQ(sources_of("cpu/Branches/u"), Strings{"4:c4 x1"});
    EXPECT_STREQ(event.generic, "branches");
    EXPECT_EQ(sources_of("cpu/L1-dcache-load-misses,name=mine/"), Strings{"3:10000 x1"});
    EXPECT_STREQ(event.generic, "L1-dcache-load-misses");
    EXPECT_FALSE(event.raw_code);
    EXPECT_CONTAINS(error_of("cpu/page-faults/"), "no event or term");
}

TEST_F(Sysfs, TermsMakeAnotherEventOfAGenericOne)
{
    add_ice_lake();
    for (const char *name : {"cpu/branches,cmask=2/", "cpu/cmask=2,branches/"}) {
        EXPECT_EQ(sources_of(name), Strings{"4:20000c4 x1"}) << name;
        EXPECT_EQ(event.generic, nullptr) << name;
    }
    EXPECT_CONTAINS(error_of("cpu/LLC-loads,cmask=2/"), "no terms can be added");
}

TEST_F(Sysfs, AGenericNameAfterOneKindOfCoreCountsThatKindAndMakesNoMetric)
{
    add_intel_hybrid();
    EXPECT_EQ(sources_of("cpu_core/cycles/"), (Strings{"0:a00000000 x0", "4:3c x1"}));
    EXPECT_EQ(event.generic, nullptr);
    EXPECT_EQ(sources_of("cpu_atom/LLC-loads/"), (Strings{"3:a00000002 x1", "0:400000000 x0"}));
    EXPECT_EQ(event.generic, nullptr);
}

TEST_F(Sysfs, ArmsPmusTakeGenericNamesOneByOneOrAllTogether)
{
    for (unsigned kind : {0, 1})
        add_pmu("armv8_pmuv3_" + std::to_string(kind), 8 + kind,
                {kind ? "cpus 2-3" : "cpus 0-1", "format/event config:0-15",
                 "events/cpu_cycles event=0x0011", "events/inst_retired event=0x0008"});
    EXPECT_EQ(sources_of("armv8_pmuv3_1/instructions/"), (Strings{"8:11 x0", "9:8 x1"}));
    EXPECT_EQ(sources_of("armv8_pmuv3/instructions/"), (Strings{"8:8 x1", "9:8 x1"}));
    EXPECT_EQ(term_count(), 1U);
    EXPECT_STREQ(event.note, "");
}

TEST_F(Sysfs, ATopDownShareIsToldToFollowSlots)
{
    add_ice_lake();
    EXPECT_FALSE(source_of("cpu/slots/").needs_slots);
    loom_source share = source_of("cpu/topdown-retiring/");
    if (loom_call_is_blocked())
        GTEST_SKIP() << "perf_event_open is blocked here, and every reason says so";
    loom_event_explain(&event, &share, &machine, EINVAL);
    EXPECT_CONTAINS(event.reason, "{slots,");
}

TEST_F(Sysfs, TheSameCodeIsAPlainEventOnACpuWithoutSlots)
{
    add_zen();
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
    for (const char *name : {"cpu_core/umask=4/", "slots"}) {
        EXPECT_EQ(sources_of(name), (Strings{"0:a00000000 x0", "4:400 x1"})) << name;
        EXPECT_EQ(term_count(), 1U);
        EXPECT_STREQ(event.note, "counted on the cpu_core cores only");
    }
}

TEST_F(Sysfs, ANameThatBothKindsOfCoreHaveUsesTheCodeOfEach)
{
    add_intel_hybrid();
    EXPECT_EQ(sources_of("topdown-retiring"), (Strings{"10:c2 x1", "4:8000 x1"}));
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
    EXPECT_EQ(sources_of("SYSTEMWIDE:topdown-retiring"),
              (Strings{"10:c2 x1 on 2-3", "4:8000 x1 on 0-1"}));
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
