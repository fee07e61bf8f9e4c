/* Owners for the library's structs, and the helpers that several tests share. */
#ifndef LOOM_TESTS_UNIT_SUPPORT_H
#define LOOM_TESTS_UNIT_SUPPORT_H

#include <gtest/gtest.h>

#include <string>
#include <vector>

extern "C" {
#include "workload/analysis/stream/timeline.h"
#include "workload/events/event.h"
#include "workload/sampler/request.h"
}

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

using Counts = std::vector<int64_t>;
using Row = std::vector<uint64_t>;
using Strings = std::vector<std::string>;

/* A struct that starts zeroed, and goes to `destroy` at the end of its scope. */
template <typename T, void (*destroy)(T *)> struct Owned : T {
    Owned() : T{}
    {
    }
    Owned(const Owned &) = delete;
    Owned &operator=(const Owned &) = delete;
    ~Owned()
    {
        destroy(this);
    }
};

template <typename T, const loom_schema *schema> void clear_record(T *object)
{
    loom_schema_clear(schema, object);
}

template <typename T, const loom_schema *schema> using Record = Owned<T, clear_record<T, schema>>;

using Bytes = Owned<loom_bytes, loom_bytes_free>;
using Event = Owned<loom_event, loom_event_free>;
using Reader = Owned<loom_reader, loom_reader_free>;

template <typename T> std::vector<T> items(const loom_list &list)
{
    const T *first = static_cast<const T *>(list.items);
    return {first, first + list.count};
}

template <typename T> std::vector<T> cells(const loom_bytes &bytes)
{
    return items<T>({bytes.data, bytes.size / sizeof(T)});
}

template <typename T> T &append(loom_list &list, const T &item = {})
{
    return *static_cast<T *>(loom_list_add(&list, sizeof item)) = item;
}

std::string text_of(const loom_bytes &bytes);
Strings strings_of(const loom_list &list);
void add_strings(loom_list &list, const Strings &strings);

class Timeline
{
  public:
    explicit Timeline(bool differences = false);
    Timeline(const Timeline &) = delete;
    ~Timeline();

    int feed(const std::string &bytes);
    loom_stage stage() const;
    std::vector<double> times() const;
    Counts counts(size_t column) const;
    loom_total total(size_t column) const;
    uint64_t missed() const;
    const loom_end &end() const;

    loom_timeline *const handle;
    loom_error error{};
};

/* A machine whose sysfs is a temporary folder, with four CPUs and at first no PMU. */
class MadeUpMachine : public testing::Test
{
  protected:
    MadeUpMachine();
    ~MadeUpMachine() override;

    /* Each of `files` is "PATH TEXT". Add every PMU before the first name is resolved. */
    void add_pmu(const std::string &name, unsigned type, const Strings &files = {});
    void add_file(const std::string &path, const std::string &text);

    /* These have a part of what Linux 6.12 exports for such a CPU, with its names and codes. */
    void add_ice_lake();
    void add_intel_hybrid(); /* Alder Lake */
    void add_zen();
    void add_big_little();

    /* Resolves `name` into `event`, in place of the one before. */
    int resolve(const std::string &name);

    /* The only source of `name`. The test fails if it has any other number. */
    loom_source source_of(const std::string &name);

    /* The message for `name`. The test fails if the name is accepted. */
    std::string error_of(const std::string &name);

    std::string root;
    loom_machine machine{};
    Event event;
    loom_error error{};
};

inline constexpr char TARGET[] = "tests/unit/target";

/* Each event is a group of its own. */
struct Request : Record<loom_request, &loom_request_schema> {
    Request(const Strings &argv, const Strings &names, uint64_t period = 0);
};

/* Why this user can't count `name` here, or nothing. */
std::string refusal_of(const char *name);

#define REQUIRE_EVENT(name)                                                                        \
    if (std::string refusal = refusal_of(name); !refusal.empty())                                  \
    GTEST_SKIP() << "Cannot count " << (name) << ": " << refusal

bool process_exists(uint64_t pid);

#endif
