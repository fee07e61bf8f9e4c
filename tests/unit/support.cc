#include "tests/unit/support.h"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

extern "C" {
#include "workload/events/open.h"
}

std::string text_of(const loom_bytes &bytes)
{
    return {bytes.data, bytes.data + bytes.size};
}

Strings strings_of(const loom_list &list)
{
    std::vector<char *> pointers = items<char *>(list);
    return {pointers.begin(), pointers.end()};
}

void add_strings(loom_list &list, const Strings &strings)
{
    for (const std::string &text : strings)
        ASSERT_TRUE(loom_strings_add(&list, text.data(), text.size()));
}

Timeline::Timeline(bool differences) : handle(loom_timeline_new(differences))
{
}

Timeline::~Timeline()
{
    loom_timeline_free(handle);
}

int Timeline::feed(const std::string &bytes)
{
    return loom_timeline_feed(handle, bytes.data(), bytes.size(), &error);
}

loom_stage Timeline::stage() const
{
    return loom_timeline_stage(handle);
}

std::vector<double> Timeline::times() const
{
    return cells<double>(loom_timeline_table(handle)->times);
}

Counts Timeline::counts(size_t column) const
{
    const loom_cells *found = loom_table_cells(loom_timeline_table(handle), column);
    EXPECT_NE(found, nullptr) << "no column " << column;
    return found ? cells<int64_t>(found->counts) : Counts{};
}

loom_total Timeline::total(size_t column) const
{
    return items<loom_total>(loom_timeline_facts(handle)->progress.totals).at(column);
}

uint64_t Timeline::missed() const
{
    return loom_timeline_facts(handle)->progress.missed;
}

const loom_end &Timeline::end() const
{
    return loom_timeline_facts(handle)->end;
}

MadeUpMachine::MadeUpMachine() : root(testing::TempDir() + "sysfs-XXXXXX")
{
    if (!mkdtemp(root.data()))
        throw std::system_error(errno, std::generic_category(), root);
    add_file("devices/system/cpu/online", "0-3");
    /* Without a tracefs of its own, the machine would fall back on the real one. */
    add_file("kernel/tracing/events/sched/sched_switch/id", "316");
    loom_machine_init(&machine, root.c_str());
}

MadeUpMachine::~MadeUpMachine()
{
    loom_machine_free(&machine);
    std::filesystem::remove_all(root);
}

void MadeUpMachine::add_file(const std::string &path, const std::string &text)
{
    std::filesystem::path file = root + "/" + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
}

void MadeUpMachine::add_pmu(const std::string &name, unsigned type, const Strings &files)
{
    std::string folder = "bus/event_source/devices/" + name + "/";
    add_file(folder + "type", std::to_string(type));
    for (const std::string &file : files) {
        size_t space = file.find(' ');
        add_file(folder + file.substr(0, space), file.substr(space + 1));
    }
}

static Strings intel_core(Strings files)
{
    files.insert(files.end(),
                 {"format/event config:0-7", "format/umask config:8-15", "format/edge config:18",
                  "format/cmask config:24-31", "format/ldlat config1:0-15", "caps/max_precise 3",
                  "events/cpu-cycles event=0x3c", "events/instructions event=0xc0",
                  "events/branch-instructions event=0xc4", "events/branch-misses event=0xc5"});
    return files;
}

void MadeUpMachine::add_ice_lake()
{
    add_pmu(
        "cpu", 4,
        intel_core({"events/mem-loads event=0xcd,umask=0x1,ldlat=3",
                    "events/mem-stores event=0xd0,umask=0x82", "events/slots event=0x00,umask=0x4",
                    "events/topdown-retiring event=0x00,umask=0x80"}));
}

void MadeUpMachine::add_intel_hybrid()
{
    add_pmu("cpu_atom", 10,
            intel_core({"cpus 2-3", "events/mem-loads event=0xd0,umask=0x5,ldlat=3",
                        "events/mem-stores event=0xd0,umask=0x6",
                        "events/topdown-retiring event=0xc2,umask=0x0"}));
    add_pmu(
        "cpu_core", 4,
        intel_core({"cpus 0-1", "events/mem-loads event=0xcd,umask=0x1,ldlat=3",
                    "events/mem-stores event=0xcd,umask=0x2", "events/slots event=0x00,umask=0x4",
                    "events/topdown-retiring event=0x00,umask=0x80"}));
}

void MadeUpMachine::add_zen()
{
    add_pmu("cpu", 4,
            {"format/event config:0-7,32-35", "format/umask config:8-15", "format/edge config:18",
             "caps/max_precise 0", "events/cpu-cycles event=0x76",
             "events/instructions event=0xc0"});
    add_pmu("ibs_op", 11);
}

void MadeUpMachine::add_big_little()
{
    for (bool big : {false, true})
        add_pmu(big ? "armv8_cortex_a72" : "armv8_cortex_a53", big ? 9 : 8,
                {big ? "cpus 2-3" : "cpus 0-1", "format/event config:0-15",
                 "events/cpu_cycles event=0x0011", "events/inst_retired event=0x0008"});
}

int MadeUpMachine::resolve(const std::string &name)
{
    loom_event_free(&event);
    error = {};
    return loom_event_resolve(&event, &machine, name.c_str(), &error);
}

loom_source MadeUpMachine::source_of(const std::string &name)
{
    EXPECT_EQ(resolve(name), 0) << error.message;
    EXPECT_EQ(event.sources.count, 1U) << name << ": " << event.reason;
    return event.sources.count ? items<loom_source>(event.sources)[0] : loom_source{};
}

std::string MadeUpMachine::error_of(const std::string &name)
{
    EXPECT_LT(resolve(name), 0) << "'" << name << "' was accepted";
    return error.message;
}

Request::Request(const Strings &argv, const Strings &names, uint64_t period)
{
    add_strings(program.argv, argv);
    for (const std::string &name : names)
        append(events, loom_wanted{strdup(name.c_str()), events.count});
    period_ns = period;
}

std::string refusal_of(const char *name)
{
    loom_machine machine;
    loom_machine_init(&machine, "/sys");
    Event event;
    loom_error error{};
    EXPECT_EQ(loom_event_resolve(&event, &machine, name, &error), 0) << error.message;
    for (const loom_source &source : items<loom_source>(event.sources))
        if (int status = loom_source_try(&event, &source); status < 0)
            loom_event_explain(&event, &source, &machine, -status);
    loom_machine_free(&machine);
    return event.reason;
}

bool process_exists(uint64_t pid)
{
    return kill(static_cast<pid_t>(pid), 0) == 0;
}
