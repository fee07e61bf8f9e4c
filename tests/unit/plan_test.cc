#include "tests/unit/support.h"

extern "C" {
#include "workload/counters/plan.h"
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
        LOOM_EACH(loom_planned_group, group, groups)
            described.push_back(describe(*group));
        LOOM_EACH(loom_event, each, events)
            loom_event_free(each);
        return described;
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

TEST_F(Plan, BigLittleGetsAGroupForEachKindOfCore)
{
    add_big_little();
    EXPECT_EQ(plan({{"instructions", "cycles"}}),
              (Strings{"instructions cycles @armv8_cortex_a53",
                       "instructions cycles @armv8_cortex_a72"}));
}
