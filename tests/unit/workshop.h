/* A temporary folder in which a test builds binaries, and what perfloom says of their addresses. */
#ifndef LOOM_TESTS_UNIT_WORKSHOP_H
#define LOOM_TESTS_UNIT_WORKSHOP_H

#include <fcntl.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>

#include "tests/unit/support.h"

extern "C" {
#include "workload/symbols/binary.h"
}

#define REQUIRE_PROGRAM(name)                                                                      \
    if (!has(name))                                                                                \
    GTEST_SKIP() << "There is no " << (name)

#define EXPECT_AMONG(set, item) EXPECT_EQ((set).count(item), 1U) << testing::PrintToString(set)

using Binary = std::unique_ptr<loom_binary, decltype(&loom_binary_close)>;
using Texts = std::set<std::string>;

struct Range {
    uint64_t start;
    uint64_t end;
};

/* All that is said of the addresses in a range. */
struct Survey {
    Texts chains;    /* "outer:12 > inner:5", without the lines that are unknown */
    Texts outermost; /* names, or "?" */
    Texts functions; /* "inner FILE:3" */
    Texts files;
};

class Workshop : public testing::Test
{
  protected:
    Workshop()
    {
        std::string pattern = testing::TempDir() + "workshop-XXXXXX";
        folder = std::filesystem::canonical(mkdtemp(pattern.data()));
    }

    ~Workshop() override
    {
        std::filesystem::remove_all(folder);
    }

    std::string path(const std::string &name) const
    {
        return name[0] == '/' ? name : folder + "/" + name;
    }

    void write(const std::string &name, const std::string &text, bool appends = false) const
    {
        std::ofstream(path(name), appends ? std::ios::app : std::ios::trunc) << text;
    }

    std::string read(const std::string &name) const
    {
        return (std::ostringstream() << std::ifstream(path(name)).rdbuf()).str();
    }

    /* Returns the output of a shell command, which has to succeed. */
    std::string run(const std::string &command) const
    {
        std::string line = "cd '" + folder + "' && (" + command + ") >output 2>&1";
        /* NOLINTNEXTLINE(cert-env33-c): the commands are the tests' own. */
        EXPECT_EQ(system(line.c_str()), 0) << command << "\n" << read("output");
        return read("output");
    }

    bool has(const std::string &program) const
    {
        return !run("command -v " + program + " || true").empty();
    }

    Binary load(const std::string &name, const char *root = nullptr) const
    {
        int fd = open(path(name).c_str(), O_RDONLY);
        return {loom_binary_open(fd, path(name).c_str(), root), loom_binary_close};
    }

    /* Of the first symbol whose name matches an extended regular expression. */
    Range symbol(const std::string &name, const std::string &pattern) const
    {
        Range range{};
        std::istringstream(run("nm -S " + name + " | grep -E ' (" + pattern + ")$'")) >> std::hex >>
            range.start >> std::ws;
        std::string line = read("output");
        size_t digits = line.find(' ');
        bool has_size = line.size() > digits + 2 && line[digits + 2] != ' ';
        range.end = range.start + (has_size ? std::stoull(line.substr(digits), nullptr, 16) : 1);
        return range;
    }

    Range section(const std::string &name, const std::string &section_name) const
    {
        std::string type;
        uint64_t start = 0, offset = 0, size = 0;
        std::istringstream(
            run("readelf -SW " + name + " | sed -n 's/.*] " + section_name + " //p'")) >>
            type >> std::hex >> start >> offset >> size;
        return {start, start + size};
    }

    Survey survey(const std::string &name, Range range, const char *root = nullptr) const
    {
        Survey result;
        Binary binary = load(name, root);
        for (uint64_t address = range.start; binary && address < range.end; address++) {
            loom_scope_line lines[LOOM_MAX_INLINED];
            size_t count = loom_binary_describe(binary.get(), address, lines);
            std::string chain;
            for (size_t i = 0; i < count; i++) {
                const loom_scope_line &line = lines[i];
                std::string function = line.function ? line.function : "?";
                if (i == 0)
                    result.outermost.insert(function);
                chain += (i ? " > " : "") + function;
                if (line.line)
                    chain += ":" + std::to_string(line.line);
                if (line.file)
                    result.files.insert(line.file);
                if (line.function_file)
                    result.functions.insert(function + " " + line.function_file + ":" +
                                            std::to_string(line.function_line));
            }
            result.chains.insert(chain);
        }
        return result;
    }

    Survey survey(const std::string &name) const
    {
        return survey(name, section(name, ".text"));
    }

    /* The names of the addresses in a symbol. */
    Texts names(const std::string &name, const std::string &pattern) const
    {
        return survey(name, symbol(name, pattern)).outermost;
    }

    std::string folder;
};

#endif
