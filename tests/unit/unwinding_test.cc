#include <map>
#include <random>

#include "tests/unit/support.h"

extern "C" {
#include <dwarf.h>

#include "workload/stacks/expression.h"
#include "workload/stacks/sample.h"
#include "workload/stacks/sampled_tasks.h"
}

TEST(Map, AgreesWithAnotherWhileKeysComeAndGo)
{
    Owned<loom_map, loom_map_free> map;
    std::map<uint64_t, size_t> model;
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must come again.
    for (size_t step = 0; step < 20000; step++) {
        uint64_t key = random() % 60;
        if (random() % 2) {
            ASSERT_TRUE(loom_map_set(&map, key, step));
            model[key] = step;
        } else {
            loom_map_remove(&map, key);
            model.erase(key);
        }
        ASSERT_EQ(map.count, model.size());
        for (key = 0; key < 60; key++)
            ASSERT_EQ(loom_map_get(&map, key), model.count(key) ? model[key] : LOOM_ABSENT);
    }
}

TEST(AddressSpace, ALaterMappingReplacesWhatItOverlaps)
{
    loom_address_space space{};
    loom_image_cache cache{};
    std::map<uint64_t, uint64_t> offsets;
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (uint64_t step = 0; step < 2000; step++) {
        uint64_t start = random() % 200;
        loom_mapped_file mapped{0, start, start + random() % 20, 1000 * step, 0, 0, "//anon"};
        loom_address_space_map(&space, &cache, &mapped);
        for (uint64_t address = start; address < mapped.end; address++)
            offsets[address] = mapped.offset + address - start;
        for (uint64_t address = 0; address < 225; address++) {
            const loom_mapping *found = loom_address_space_find(&space, address);
            ASSERT_EQ(found != nullptr, offsets.count(address) == 1);
            ASSERT_TRUE(!found || found->offset + address - found->start == offsets[address]);
        }
    }
    loom_bytes_free(&space.mappings);
}

TEST(SampledTasks, ProcessesOutsideThePidNamespaceAreNotTakenForOne)
{
    for (int pid : {0, -1}) {
        Owned<loom_sampled_tasks, loom_sampled_tasks_end> tasks;
        loom_mapped_file mapped{pid, 100, 200, 0, 0, 0, "//anon"};
        loom_sampled_tasks_name(&tasks, pid, pid, "one", true);
        loom_sampled_tasks_map(&tasks, mapped);
        loom_sampled_tasks_fork(&tasks, 1 << 23, 1 << 23, pid, pid);
        EXPECT_EQ(tasks.threads.count, 0U);
        const loom_target_thread *another = loom_sampled_tasks_find(&tasks, pid, pid);
        EXPECT_STREQ(another->name, "");
        EXPECT_EQ(loom_address_space_find(&another->process->space, 150), nullptr);
    }
}

static bool evaluate(const std::vector<Dwarf_Op> &operations, loom_context &context,
                     uint64_t &result)
{
    return loom_evaluate(operations.data(), operations.size(), &context, 0, &result);
}

TEST(Expression, TheStubOfX86HasPushedAWordFromItsEleventhByte)
{
    const std::vector<Dwarf_Op> stub = {{DW_OP_breg7, 8}, {DW_OP_breg16}, {DW_OP_lit15},
                                        {DW_OP_and},      {DW_OP_lit11},  {DW_OP_ge},
                                        {DW_OP_lit3},     {DW_OP_shl},    {DW_OP_plus}};
    loom_context context{};
    context.registers[7] = 1000;
    for (uint64_t offset = 0; offset < 16; offset++) {
        uint64_t address = 0;
        context.registers[16] = 0x4020 + offset;
        ASSERT_TRUE(evaluate(stub, context, address));
        EXPECT_EQ(address, offset < 11 ? 1008 : 1016);
    }
}

TEST(Expression, ReadsOnlyTheCopyOfTheStack)
{
    const uint64_t stack[] = {11, 22};
    loom_context context{{}, reinterpret_cast<const uint8_t *>(stack), 1000, sizeof stack};
    uint64_t value = 0;
    EXPECT_TRUE(evaluate({{DW_OP_constu, 1008}, {DW_OP_deref}}, context, value));
    EXPECT_EQ(value, 22);
    EXPECT_FALSE(evaluate({{DW_OP_constu, 999}, {DW_OP_deref}}, context, value));
    EXPECT_FALSE(context.has_overrun);
    EXPECT_FALSE(evaluate({{DW_OP_constu, 1009}, {DW_OP_deref}}, context, value));
    EXPECT_TRUE(context.has_overrun);
}

TEST(Expression, NonsenseFails)
{
    loom_context context{};
    uint64_t value = 0;
    EXPECT_FALSE(evaluate({}, context, value));
    EXPECT_FALSE(evaluate({{DW_OP_lit1}, {DW_OP_plus}}, context, value));
    EXPECT_FALSE(evaluate({{DW_OP_bregx, 99}}, context, value));
    EXPECT_FALSE(evaluate({{DW_OP_lit1}, {DW_OP_lit1}, {DW_OP_skip}}, context, value));
    EXPECT_FALSE(evaluate(std::vector<Dwarf_Op>(100, {DW_OP_lit1}), context, value));
}

TEST(Sample, IsRefusedWhereverItIsCut)
{
    Row words = {0, 7 | UINT64_C(8) << 32, 123, 5, 4};
    words.insert(words.end(), {(uint64_t)PERF_CONTEXT_KERNEL, 1, (uint64_t)PERF_CONTEXT_USER, 2});
    words.push_back(PERF_SAMPLE_REGS_ABI_64);
    words.insert(words.end(), LOOM_REGISTERS, 1000);
    words.insert(words.end(), {16, 11, 22, 8});
    for (size_t size = 1; size <= words.size(); size++) {
        Row record(words.begin(), words.begin() + (long)size);
        perf_event_header header = {PERF_RECORD_SAMPLE, 0, (uint16_t)(8 * size)};
        memcpy(record.data(), &header, sizeof header);
        loom_sample sample;
        bool is_whole =
            loom_sample_parse(reinterpret_cast<perf_event_header *>(record.data()), 0, &sample);
        ASSERT_EQ(is_whole, size == words.size());
        if (is_whole) {
            EXPECT_EQ(Row({(uint64_t)sample.tid, sample.weight, sample.kernel.count,
                           sample.user.addresses[0], sample.context.stack_size}),
                      Row({8, 5, 1, 2, 8}));
        }
    }
}
