#include "tests/unit/support.h"

extern "C" {
#include "workload/counters/direct.h"
}

class Plan : public MadeUpMachine
{
  protected:
    /* For each kernel group: its members, then its PMU and CPUs if it has any. */
    Strings plan(const std::vector<Strings> &given)
    {
        Owned<loom_list, loom_list_free> events;
        for (unsigned group = 0; group < given.size(); group++) {
            for (const std::string &name : given[group]) {
                auto &added = append<loom_event>(events);
                EXPECT_EQ(loom_event_resolve(&added, &machine, name.c_str(), &error), 0) << name;
                added.group = group;
            }
        }
        Owned<loom_list, loom_plan_free> groups;
        EXPECT_TRUE(loom_plan(&events, &groups));
        Strings described;
        direct.clear();
        LOOM_EACH(loom_planned_group, group, groups) {
            described.push_back(describe(*group));
            direct.push_back(loom_may_read_directly(group));
        }
        seats.clear();
        LOOM_EACH(loom_event, each, events)
            LOOM_EACH(loom_source, source, each->sources)
                seats += seat_of(groups, {each, source}) + " ";
        LOOM_EACH(loom_event, each, events)
            loom_event_free(each);
        return described;
    }

    /* Of the last plan: for each group, and for each source. */
    std::vector<bool> direct;
    std::string seats;

    static std::string seat_of(const loom_list &groups, loom_member member)
    {
        loom_seat seat{};
        if (!loom_plan_find(&groups, member, &seat))
            return "none";
        return std::to_string(seat.group) + "." + std::to_string(seat.member);
    }

    static std::string describe(const loom_planned_group &group)
    {
        std::string text;
        LOOM_EACH(loom_member, member, group.members)
            text.append(text.empty() ? "" : " ").append(member->event->name);
        if (group.hardware.source && group.hardware.source->pmu)
            text.append(" @").append(group.hardware.source->pmu->name);
        return group.cpus ? text + " on " + group.cpus : text;
    }
};

TEST_F(Plan, SoftwareEventsShareOneKernelGroup)
{
    EXPECT_EQ(plan({{"task-clock"}, {"faults", "sched:sched_switch"}, {"mem:0x1000:w"}}),
              Strings{"task-clock faults sched:sched_switch mem:0x1000:w"});
}

TEST_F(Plan, HardwareGroupsStayAsGiven)
{
    EXPECT_EQ(plan({{"instructions"}, {"branches", "branch-misses"}, {"faults"}}),
              (Strings{"instructions", "branches branch-misses", "faults"}));
}

TEST_F(Plan, ASoftwareEventStaysWithItsHardwareInTheOrderGiven)
{
    EXPECT_EQ(plan({{"cs"}, {"faults", "instructions", "task-clock", "cycles"}, {"migrations"}}),
              (Strings{"faults instructions task-clock cycles", "cs migrations"}));
}

TEST_F(Plan, AnEventGivenTwiceIsCountedTwice)
{
    EXPECT_EQ(plan({{"cycles", "cycles"}, {"cycles"}}), (Strings{"cycles cycles", "cycles"}));
}

TEST_F(Plan, APresetSharesAnEqualCounterOfItsGroup)
{
    EXPECT_EQ(plan({{"PAPI_TOT_INS", "cycles", "PAPI_TOT_CYC", "instructions"}, {"PAPI_TOT_INS"}}),
              (Strings{"PAPI_TOT_INS cycles", "PAPI_TOT_INS"}));
    EXPECT_EQ(seats, "0.0 0.1 0.1 0.0 1.0 ");
}

TEST_F(Plan, OtherModifiersNeedAnotherCounter)
{
    for (const char *other : {"cycles:u", "cycles:ukh", "cycles:G", "cycles:H", "cycles:p"})
        EXPECT_EQ(plan({{"PAPI_TOT_CYC", other}}), Strings{std::string("PAPI_TOT_CYC ") + other});
}

TEST_F(Plan, AnEventThatCannotBeCountedIsLeftOut)
{
    EXPECT_EQ(plan({{"cs:u", "faults"}, {"power/energy-pkg/"}}), Strings{"faults"});
    EXPECT_EQ(plan({{"cs:u"}}), Strings{});
}

TEST_F(Plan, SystemWideEventsNeverJoinThoseOfTheTarget)
{
    EXPECT_EQ(plan({{"cycles", "SYSTEMWIDE:cycles"}, {"faults", "SYSTEMWIDE:cs"}}),
              (Strings{"cycles", "SYSTEMWIDE:cycles on 0-3", "faults", "SYSTEMWIDE:cs on 0-3"}));
}

TEST_F(Plan, EachUncoreBoxGetsAGroupOnItsOwnCpus)
{
    add_pmu("uncore_imc_0", 30, {"cpumask 0,2"});
    add_pmu("uncore_imc_1", 31, {"cpumask 0,2"});
    EXPECT_EQ(plan({{"imc/r1/", "cycles", "imc/r2/"}}),
              (Strings{"imc/r1/ imc/r2/ @uncore_imc_0 on 0,2",
                       "imc/r1/ imc/r2/ @uncore_imc_1 on 0,2", "cycles"}));
}

TEST_F(Plan, IntelHybridGetsAGroupForEachKindOfCoreAndSoftwareApart)
{
    add_intel_hybrid();
    EXPECT_EQ(plan({{"cycles", "faults", "branches"}}),
              (Strings{"cycles branches @cpu_atom", "cycles branches @cpu_core", "faults"}));
}

TEST_F(Plan, AGroupTakesAtMostOneCounterForTheTimeOnAnotherKindOfCore)
{
    add_intel_hybrid();
    EXPECT_EQ(
        plan({{"cpu_core/r1/", "cpu_core/r2/", "cpu_core/r3/"}}),
        (Strings{"cpu_core/r1/ @cpu_atom", "cpu_core/r1/ cpu_core/r2/ cpu_core/r3/ @cpu_core"}));
    EXPECT_EQ(seats, "0.0 1.0 0.0 1.1 0.0 1.2 ");
    EXPECT_EQ(plan({{"cs:u"}, {"cycles", "slots"}}),
              (Strings{"cycles @cpu_atom", "cycles slots @cpu_core"}));
    EXPECT_EQ(seats, "none 0.0 1.0 0.0 1.1 ");
}

TEST_F(Plan, OnlyPlainCountersOfTheCoreAreReadDirectly)
{
    add_ice_lake();
    plan({{"cycles"},
          {"slots"},
          {"slots", "topdown-retiring"},
          {"cycles", "faults"},
          {"SYSTEMWIDE:cycles"}});
    EXPECT_EQ(direct, (std::vector<bool>{true, true, false, false, false}));
}

TEST_F(Plan, NothingIsReadDirectlyOnAHybridCpu)
{
    add_intel_hybrid();
    plan({{"cycles"}});
    EXPECT_EQ(direct, (std::vector<bool>{false, false}));
}

TEST_F(Plan, BigLittleGetsAGroupForEachKindOfCore)
{
    add_big_little();
    EXPECT_EQ(plan({{"instructions", "cycles"}}),
              (Strings{"instructions cycles @armv8_cortex_a53",
                       "instructions cycles @armv8_cortex_a72"}));
}
