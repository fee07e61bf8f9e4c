/* Properties of the stream, on records that are made up from the schemas with a fixed seed. */
#include <algorithm>
#include <cstring>
#include <random>

#include "tests/unit/support.h"

extern "C" {
#include "workload/record/mpi_records.h"
}

namespace
{

const loom_schema *const SCHEMAS[] = {
    &loom_header_schema,       &loom_run_schema,          &loom_started_schema,
    &loom_end_schema,          &loom_failure_schema,      &loom_part_schema,
    &loom_thread_schema,       &loom_progress_schema,     &loom_label_schema,
    &loom_communicator_schema, &loom_clock_offset_schema, &loom_stack_names_schema,
    &loom_stack_tally_schema,
};

/* Every value in `object`, by the names of the fields. */
std::string describe(const loom_schema &schema, const void *object)
{
    std::string text = "{";
    for (const loom_field *field = schema.fields; field->tag; field++) {
        const void *member = static_cast<const char *>(object) + field->offset;
        const auto *list = static_cast<const loom_list *>(member);
        text += std::string(field->name) + "=";
        const auto *words = static_cast<const char *const *>(member);
        if (field->type == LOOM_FIELD_TEXT)
            text += *words ? std::string("'") + *words + "'" : "none";
        else if (field->type == LOOM_FIELD_TEXTS)
            text += testing::PrintToString(strings_of(*list));
        else if (field->type == LOOM_FIELD_STRUCT)
            text += describe(*field->items, member);
        else if (field->type != LOOM_FIELD_ITEMS)
            text += std::to_string(*static_cast<const uint64_t *>(member));
        for (size_t i = 0; field->type == LOOM_FIELD_ITEMS && i < list->count; i++)
            text +=
                describe(*field->items, static_cast<char *>(list->items) + i * field->items->size);
        text += ' ';
    }
    return text + "}";
}

class Stream : public testing::TestWithParam<unsigned>
{
  protected:
    /* Of a later release, if `has_news`. */
    void write(bool has_news)
    {
        loom_put_preamble(&out);
        for (int i = 0; i < 6; i++) {
            unsigned kind = random() % LOOM_COUNT(SCHEMAS);
            std::vector<uint64_t> object(SCHEMAS[kind]->size / 8);
            fill(*SCHEMAS[kind], object.data());
            written.push_back(describe(*SCHEMAS[kind], object.data()));
            size_t begin = loom_frame_begin(&out);
            put_news(has_news);
            loom_put_fields(&out, SCHEMAS[kind], object.data());
            put_news(has_news);
            loom_frame_end(&out, begin, kind);
            ends.push_back(out.size);
            loom_schema_clear(SCHEMAS[kind], object.data());
            if (std::string payload = any_text(); has_news)
                loom_put_frame(&out, 100 + random() % 60000, payload.data(), payload.size());
        }
    }

    /* The first `size` bytes, in pieces of any size. */
    Strings read(size_t size)
    {
        Strings records;
        Reader reader;
        loom_frame frame;
        loom_error error{};
        for (size_t at = 0, piece; at < size; at += piece) {
            piece = 1 + random() % (size - at);
            loom_reader_feed(&reader, out.data + at, piece);
            while (loom_reader_next(&reader, &frame, &error) > 0) {
                if (frame.kind >= LOOM_COUNT(SCHEMAS))
                    continue;
                const loom_schema *schema = SCHEMAS[frame.kind];
                std::vector<uint64_t> object(schema->size / 8);
                loom_get_record(&frame, schema, object.data(), &error);
                records.push_back(describe(*schema, object.data()));
                loom_schema_clear(schema, object.data());
            }
        }
        EXPECT_EQ(error.code, 0) << error.message;
        return records;
    }

    Bytes out;
    Strings written;
    std::vector<size_t> ends;

  private:
    uint64_t any_number()
    {
        uint64_t number = random() % 4 ? random() >> random() % 64 : 0;
        return random() % 4 ? number : ~number;
    }

    std::string any_text()
    {
        std::string text(random() % 16 ? random() % 4 : 130, ' ');
        for (char &letter : text)
            letter = static_cast<char>(1 + random() % 255);
        return text;
    }

    void fill(const loom_schema &schema, void *object)
    {
        for (const loom_field *field = schema.fields; field->tag; field++) {
            void *member = static_cast<char *>(object) + field->offset;
            auto *list = static_cast<loom_list *>(member);
            if (field->type == LOOM_FIELD_TEXT)
                *static_cast<char **>(member) = random() % 4 ? strdup(any_text().c_str()) : nullptr;
            else if (field->type == LOOM_FIELD_TEXTS)
                while (random() % 2)
                    add_strings(*list, {any_text()});
            else if (field->type == LOOM_FIELD_ITEMS)
                while (random() % 2)
                    fill(*field->items, loom_list_add(list, field->items->size));
            else if (field->type == LOOM_FIELD_STRUCT)
                fill(*field->items, member);
            else
                *static_cast<uint64_t *>(member) = any_number();
        }
    }

    void put_news(bool has_news)
    {
        unsigned tag = 100 + random() % 100000;
        const loom_field fields[] = {{tag, LOOM_FIELD_UNSIGNED, "", offsetof(loom_label, id)},
                                     {tag + 1, LOOM_FIELD_TEXT, "", offsetof(loom_label, text)},
                                     {}};
        const loom_schema schema{sizeof(loom_label), fields};
        std::string text = any_text();
        loom_label news{any_number(), text.data()};
        if (has_news)
            loom_put_fields(&out, &schema, &news);
    }

    std::mt19937_64 random{GetParam()};
};

} // namespace

TEST_P(Stream, AnyRecordsComeBack)
{
    write(false);
    EXPECT_EQ(read(out.size), written);
}

TEST_P(Stream, UnknownKindsAndFieldsAreSkipped)
{
    write(true);
    EXPECT_EQ(read(out.size), written);
}

TEST_P(Stream, AnyCutGivesTheRecordsBeforeIt)
{
    write(GetParam() % 2);
    for (size_t size = 0; size < out.size; size++) {
        auto whole = std::upper_bound(ends.begin(), ends.end(), size) - ends.begin();
        ASSERT_EQ(read(size), Strings(written.begin(), written.begin() + whole)) << size;
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Stream, testing::Range(0U, 20U));
