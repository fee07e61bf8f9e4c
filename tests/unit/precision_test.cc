/* No machine that runs these has to have PEBS: the kernel is made up too, after x86_pmu_hw_config()
 * and x86_pmu_extra_regs() of Linux 6.12. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <cstdarg>

#include "tests/unit/support.h"

extern "C" {
#include "workload/counters/group.h"
}

namespace
{
struct {
    unsigned max_precise;
    bool hides_registers;
    perf_event_attr opened;
} kernel;

int refusal_by_kernel(const perf_event_attr *attr)
{
    if (!attr)
        return EINVAL;
    if (attr->precise_ip > kernel.max_precise)
        return EOPNOTSUPP;
    if (attr->precise_ip && !attr->sample_period)
        return EINVAL;
    return attr->config1 && kernel.hides_registers ? ENXIO : 0;
}
} // namespace

extern "C" __attribute__((no_sanitize("address"), visibility("default"))) long syscall(long sysno,
                                                                                       ...) noexcept
{
    void *words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (void *&word : words)
        word = va_arg(arguments, void *);
    va_end(arguments);
    if (sysno != SYS_perf_event_open)
        return reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"))(
            sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    const auto *attr = static_cast<const perf_event_attr *>(words[0]);
    if (int code = refusal_by_kernel(attr)) {
        errno = code;
        return -1;
    }
    kernel.opened = *attr;
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

class Precision : public MadeUpMachine
{
  protected:
    Precision()
    {
        kernel = {3, false, {}};
    }

    /* The precise_ip that `name` is opened with, or -1 if the event gets a reason. */
    int level_of(const std::string &name, uint64_t period = 0)
    {
        EXPECT_EQ(resolve(name), 0) << error.message;
        loom_member member{&event, nullptr};
        LOOM_EACH(loom_source, source, event.sources)
            if (source->weight)
                member.source = source;
        perf_event_attr options{};
        options.sample_period = period;
        Owned<loom_group, loom_group_close> group;
        int code = -loom_group_open(&group, &member, 1, &options, {0, -1, -1, 0});
        if (code)
            loom_event_explain(&event, member.source, &machine, code);
        return code ? -1 : static_cast<int>(kernel.opened.precise_ip);
    }
};

TEST_F(Precision, EachPIsOneLevelForCountsAndSamples)
{
    add_ice_lake();
    for (uint64_t period : {0, 1000}) {
        EXPECT_EQ(level_of("cycles", period), 0);
        EXPECT_EQ(kernel.opened.sample_period, period);
        EXPECT_EQ(level_of("cycles:p", period), 1);
        EXPECT_EQ(level_of("cpu/event=0xc0/upp", period), 2);
        EXPECT_EQ(level_of("r1c0:pp:u:p", period), 3);
        EXPECT_FALSE(event.is_less_precise);
    }
    EXPECT_EQ(kernel.opened.sample_period, 1000U);
    EXPECT_CONTAINS(error_of("cycles:pppp"), "the highest precision is :ppp");
}

TEST_F(Precision, ALevelThatTheCpuLacksIsLowered)
{
    add_ice_lake();
    kernel.max_precise = 2;
    EXPECT_EQ(level_of("cycles:ppp", 1000), 2);
    EXPECT_TRUE(event.is_less_precise);
    kernel.max_precise = 0;
    EXPECT_EQ(level_of("cycles:ppp"), 0);
    EXPECT_EQ(kernel.opened.sample_period, 0U);
}

TEST_F(Precision, OnAmdACountStaysOnTheCountersAndOnlySamplesGoToIbs)
{
    add_zen();
    EXPECT_EQ(level_of("cycles:pp"), 0);
    EXPECT_EQ(level_of("cycles:pp", 1000), 2);
}

TEST_F(Precision, AnEventThatNeedsPebsIsNeverOpenedWithout)
{
    add_ice_lake();
    for (const char *name : {"mem-loads", "cpu/event=0xcd,umask=1,ldlat=30/", "r1cd"}) {
        EXPECT_EQ(level_of(name), -1) << name;
        EXPECT_CONTAINS(event.reason, "Add :p");
        EXPECT_EQ(level_of(name, 1000), 1) << name;
    }
    EXPECT_EQ(level_of("mem-loads:pp"), 2);
    EXPECT_CONTAINS(event.note, "picked for PEBS");

    kernel.max_precise = 0;
    for (const char *name : {"mem-loads", "mem-loads:pp"}) {
        for (uint64_t period : {0, 1000}) {
            EXPECT_EQ(level_of(name, period), -1) << name;
            EXPECT_CONTAINS(event.reason, "bare-metal");
        }
    }
}

TEST_F(Precision, StoresNeedPebsOnlyWhereTheyAreSampled)
{
    add_ice_lake();
    EXPECT_EQ(level_of("mem-stores"), 0);
}

TEST_F(Precision, BothKindsOfCoreSampleTheirLoadsAndStores)
{
    add_intel_hybrid();
    for (const char *name : {"cpu_atom/mem-loads/", "cpu_atom/mem-stores/", "cpu_core/mem-stores/"})
        EXPECT_EQ(level_of(name), -1) << name;
    /* The cycles of the other kind give only its time, and on this kind the code is a division. */
    EXPECT_EQ(level_of("cpu_atom/event=0xcd,umask=1/"), 0);
    ASSERT_EQ(resolve("cpu_core/mem-loads/p"), 0);
    EXPECT_EQ(items<loom_source>(event.sources)[0].attr.precise_ip, 0U);
}

TEST_F(Precision, TheSameCodeIsAPlainEventOnAmd)
{
    add_zen();
    EXPECT_EQ(level_of("r1cd"), 0);
}

TEST_F(Precision, AnOffcoreEventInAGuestGetsItsReason)
{
    add_ice_lake();
    kernel.hides_registers = true;
    EXPECT_EQ(level_of("cpu/config=0x1b7,config1=0x10001/"), -1);
    EXPECT_CONTAINS(event.reason, "the hypervisor hides that");
}
