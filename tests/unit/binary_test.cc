#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <random>

#include "tests/unit/workshop.h"

extern "C" {
#include "workload/symbols/demangle.h"
}

static const char HEADER[] = R"(extern volatile int sink;
static inline __attribute__((always_inline)) void leaf(int n)
{
    sink = n * 3;
}
)";

/* `middle` is both inlined and called. */
static const char PROGRAM[] = R"(#include "../include/leaf.h"
volatile int sink;
#line 10
static inline __attribute__((always_inline)) void middle(int n)
{
    leaf(n);
    sink = 7;
}
#line 20
__attribute__((noinline)) void outer(int n)
{
    middle(n);
    sink = 9;
}
void (*volatile pointer)(int) = middle;
int main(int argc, char **argv)
{
    outer(argc);
    pointer(argc);
    return !argv;
}
)";

static const char CHAIN[] = "outer:22 > middle:12 > leaf:4";

class Binaries : public Workshop
{
  protected:
    Binaries()
    {
        run("mkdir include src");
        write("include/leaf.h", HEADER);
        write("src/p.c", PROGRAM);
    }

    ~Binaries() override
    {
        unsetenv("PERFLOOM_DEBUG_PATH");
    }

    /* Builds p without symbols, and p.debug. Returns where `outer` is. */
    Range build_stripped(const std::string &options = "")
    {
        run("gcc -O2 -g src/p.c -o p -Wl,--build-id=0xabcdef0123456789 " + options +
            " && objcopy --only-keep-debug p p.debug && strip p");
        return symbol("p.debug", "outer");
    }

    /* What keeps the debug information of an address from being read, or "". */
    std::string problem(const std::string &name, Range range) const
    {
        Binary binary = load(name);
        loom_scope_line lines[LOOM_MAX_INLINED];
        loom_binary_describe(binary.get(), range.start, lines);
        const char *text = loom_binary_problem(binary.get());
        return text ? text : "";
    }
};

class Builds : public Binaries, public testing::WithParamInterface<const char *>
{
};

TEST_P(Builds, GiveInlinedCallsWithTheirPlaces)
{
    std::string command = GetParam();
    REQUIRE_PROGRAM(command.substr(0, command.find(' ')));
    run(command + " -O2 -g src/p.c -o p");
    Survey found = survey("p");
    EXPECT_AMONG(found.chains, CHAIN);
    EXPECT_AMONG(found.chains, "outer:22 > middle:13");
    EXPECT_AMONG(found.chains, "outer:23");
    EXPECT_AMONG(found.chains, "middle:12 > leaf:4");
    EXPECT_AMONG(found.files, path("include/leaf.h"));
    EXPECT_AMONG(found.files, path("src/p.c"));
    EXPECT_EQ(found.functions,
              (Texts{"leaf " + path("include/leaf.h:2"), "middle " + path("src/p.c:10"),
                     "outer " + path("src/p.c:20"), "main " + path("src/p.c:26")}));
}

INSTANTIATE_TEST_SUITE_P(Of, Builds,
                         testing::Values("gcc -gdwarf-5 -fPIE -pie", "gcc -gdwarf-4 -no-pie",
                                         "gcc -gdwarf-2", "gcc -shared -fPIC", "gcc -flto",
                                         "gcc -gz", "gcc -gsplit-dwarf",
                                         "gcc -gsplit-dwarf -gdwarf-4",
                                         "clang -gdwarf-5 -ffunction-sections", "clang -gdwarf-4",
                                         "aarch64-linux-gnu-gcc",
#ifdef __x86_64__
                                         "gcc -m32 -nostdlib -shared -fno-pic",
#endif
                                         "gcc -Wl,--compress-debug-sections=zlib-gnu"));

TEST_F(Binaries, ARelativeFolderOfCompilationStaysRelative)
{
    for (std::string version : {"4", "5"}) {
        run("gcc -O2 -gdwarf-" + version + " -fdebug-prefix-map=$PWD=./work src/p.c -o p");
        EXPECT_EQ(survey("p", symbol("p", "outer")).files,
                  (Texts{"work/include/leaf.h", "work/src/p.c"}));
    }
}

TEST_F(Binaries, SplitDwarfKeepsItsLinesWithoutItsFile)
{
    run("gcc -O2 -g -gsplit-dwarf -c src/p.c && gcc p.o -o p && rm p.dwo && mkfifo p.dwo");
    EXPECT_AMONG(survey("p").chains, "outer:23");
    EXPECT_CONTAINS(problem("p", symbol("p", "outer")), path("p.dwo") + " was not found");
}

TEST_F(Binaries, SplitDwarfOfAnotherBuildIsNotUsed)
{
    run("gcc -O2 -g -gsplit-dwarf -c src/p.c && gcc p.o -o p && "
        "gcc -O2 -g -gsplit-dwarf -Dmiddle=centre -c src/p.c");
    for (const std::string &chain : survey("p").chains)
        EXPECT_EQ(chain.find('>'), chain.npos) << chain;
    EXPECT_CONTAINS(problem("p", symbol("p", "outer")), "p.dwo is of another build");
}

/* Its loops and its cold part give lists of ranges. */
static const char SECOND_UNIT[] = R"(extern volatile int sink;
struct pair { int a, b; };
__attribute__((cold)) void abort(void);
static inline __attribute__((always_inline)) int step(struct pair p) {
    if (__builtin_expect(p.a == 77, 0)) { sink = p.b; abort(); }
    return sink ? p.a * p.b : sink + 3;
}
int first(int n) { int sum = 0; for (int i = 0; i < n; i++) sum += step((struct pair){i, n}); return sum; }
int second(int n) { struct pair p = {n, sink}; while (step(p)) p.a++; return step(p); }
)";

class SplitBuilds : public Builds
{
  protected:
    /* Builds tree/bin/p from objects in tree/obj. Returns what is said of it without splitting. */
    Texts build(const std::string &options = "")
    {
        write("src/q.c", SECOND_UNIT);
        std::string steps = "rm -rf tree && mkdir -p tree/obj tree/bin && cd tree && for n in q p; "
                            "do " +
                            std::string(GetParam()) + " -O2 -g " + options +
                            " $1 -c ../src/$n.c -o obj/$n.o; done && gcc obj/*.o -o bin/p";
        run("set -- -gno-split-dwarf; " + steps);
        Texts whole = survey("tree/bin/p").chains;
        EXPECT_AMONG(whole, CHAIN);
        run(steps);
        return whole;
    }

    void SetUp() override
    {
        std::string command = GetParam();
        REQUIRE_PROGRAM(command.substr(0, command.find(' ')));
    }
};

TEST_P(SplitBuilds, SayWhatAWholeOneDoesWhereverTheirFilesAre)
{
    Texts whole = build();
    EXPECT_EQ(survey("tree/bin/p").chains, whole);
    run("cp tree/bin/p installed");
    EXPECT_EQ(survey("installed").chains, whole);
    run("mv tree moved");
    EXPECT_EQ(survey("moved/bin/p").chains, whole);
    EXPECT_EQ(problem("moved/bin/p", symbol("moved/bin/p", "outer")), "");
    run("mv moved/obj/* moved/bin");
    EXPECT_EQ(survey("moved/bin/p").chains, whole);
    EXPECT_CONTAINS(problem("installed", symbol("installed", "outer")), "was not found");
    setenv("PERFLOOM_DEBUG_PATH", path("moved/bin").c_str(), 1);
    EXPECT_EQ(survey("installed").chains, whole);
}

TEST_P(SplitBuilds, AreFoundUnderAnotherNameForTheirFolder)
{
    for (std::string name : {".", "/nowhere/build"}) {
        Texts whole = build("-fdebug-prefix-map=$PWD=" + name);
        EXPECT_EQ(survey("tree/bin/p").chains, whole) << name;
    }
}

INSTANTIATE_TEST_SUITE_P(
    Of, SplitBuilds,
    testing::Values("gcc -gsplit-dwarf -gdwarf-4", "gcc -gsplit-dwarf -gdwarf-5 -gz",
                    "gcc -gsplit-dwarf -gdwarf-5 -fdebug-types-section -ffunction-sections",
                    "clang -gsplit-dwarf -gdwarf-4 -fsplit-dwarf-inlining",
                    "clang -gsplit-dwarf -gdwarf-5 -ffunction-sections",
                    "clang -gsplit-dwarf=single -gdwarf-4",
                    "clang -gsplit-dwarf=single -gdwarf-5"));

class Packages : public SplitBuilds
{
};

TEST_P(Packages, SayWhatAWholeBuildDoes)
{
    std::string packer = GetParam()[0] == 'g' ? "dwp" : "llvm-dwp";
    REQUIRE_PROGRAM(packer);
    Texts whole = build();
    run("cd tree && " + packer + " obj/*.dwo -o bin/p.dwp && rm -r obj");
    EXPECT_EQ(survey("tree/bin/p").chains, whole);
}

INSTANTIATE_TEST_SUITE_P(Of, Packages,
                         testing::Values("gcc -gsplit-dwarf -gdwarf-4",
                                         "clang -gsplit-dwarf -gdwarf-4",
                                         "clang -gsplit-dwarf -gdwarf-5"));

TEST_F(Binaries, SectionsInZstdAreReadOrNamedAsTheCause)
{
    Range outer = build_stripped();
    if (run("objcopy --help").find("zstd") == std::string::npos)
        GTEST_SKIP() << "This objcopy knows no zstd";
    run("objcopy --compress-debug-sections=zstd p.debug && objcopy --add-gnu-debuglink=p.debug p");
    Survey found = survey("p", outer);
    EXPECT_EQ(found.outermost, Texts{"outer"});
    if (found.chains.count(CHAIN))
        EXPECT_EQ(problem("p", outer), "");
    else
        EXPECT_CONTAINS(problem("p", outer), path("p.debug") + " is compressed with zstd");
}

TEST_F(Binaries, ABinaryWithoutDebugInformationHasNoProblem)
{
    Range outer = build_stripped();
    run("objcopy --add-gnu-debuglink=p.debug p && rm p.debug && gcc src/p.c -o plain");
    EXPECT_EQ(problem("p", outer), "");
    EXPECT_EQ(problem("plain", symbol("plain", "outer")), "");
}

TEST_F(Binaries, ADiscardedFunctionDoesNotCoverOthers)
{
    /* From address 0, its 32 KB reach over all the code that is left. */
    write("src/p.c", R"(#line 500
        #define NOPS __asm__ volatile(".rept 64; nop; .endr"); sink = 1;
        #define EIGHT(code) code code code code code code code code
        void unused(void) { EIGHT(EIGHT(EIGHT(NOPS))) })",
          true);
    run("gcc -O2 -g -fPIE -pie -ffunction-sections -Wl,--gc-sections src/p.c -o p");
    Survey found = survey("p");
    EXPECT_AMONG(found.chains, CHAIN);
    EXPECT_AMONG(found.chains, "_start");
    for (const std::string &chain : found.chains)
        EXPECT_TRUE(chain.find("unused") == chain.npos && chain.find(":502") == chain.npos)
            << chain;
}

TEST_F(Binaries, ClonesHaveTheNameOfTheirSource)
{
    write("c.c", R"(volatile int sink;
        __attribute__((cold, noinline)) void complain(void) { sink = 1; }
        static __attribute__((noinline)) int scale(int n, int by) { return sink = n * by; }
        int main(int argc, char **argv) {
            if (argc > 5) { complain(); sink = 2; complain(); __builtin_trap(); }
            return scale(argc, 3) + scale(sink, 3); })");
    for (std::string debug : {"-g", "-g0"}) {
        run("gcc -O3 -freorder-blocks-and-partition c.c -o c " + debug);
        EXPECT_EQ(names("c", "scale\\.constprop.*"), Texts{"scale"});
        EXPECT_EQ(names("c", "main\\.cold.*"), Texts{"main"});
    }
}

TEST_F(Binaries, APartThatIsInlinedAgainIsNoCallButRecursionIs)
{
    write("c.c", R"(volatile int sink; void other(int);
        #define EIGHT(code) code code code code code code code code
        void split(int n) {
            if (__builtin_expect(n, 1)) return;
            EIGHT(other(sink);) }
        void first(int n) { split(n); sink = 1; }
        static inline void down(int n) { if (n) down(n - 1); sink = n; }
        void (*pointer)(int) = down;)");
    run("gcc -O3 -g -fPIC -fno-semantic-interposition -shared c.c -o c");
    Survey found = survey("c");
    EXPECT_AMONG(found.chains, "split:5");
    EXPECT_EQ(found.chains.count("split:3 > split:5"), 0U);
    EXPECT_AMONG(found.chains, "down:7 > down:7");
}

TEST_F(Binaries, ThePublicAliasNamesAFunctionEvenWhereItIsInlined)
{
    write("a.c", R"(volatile int sink;
        __attribute__((always_inline)) inline void __lib_take(void) { sink = 1; }
        extern void __lib_take(void);
        void take(void) __attribute__((weak, alias("__lib_take")));
        void old(void) __attribute__((alias("__lib_take")));
        __asm__(".symver old, t@V1");
        void user(void) { __lib_take(); sink = 2; })");
    write("versions", "V1 { global: t; }; V2 { global: take; __lib_take; user; local: *; };");
    run("gcc -O2 -g -shared -fPIC -Wl,--version-script=versions a.c -o a && "
        "strip -g a -o symbols && strip a -o dynamic");
    EXPECT_AMONG(survey("a").chains, "user:7 > take:2");
    for (const char *file : {"a", "symbols", "dynamic"})
        EXPECT_EQ(survey(file, symbol("a", "__lib_take")).outermost, Texts{"take"}) << file;
}

TEST_F(Binaries, SymbolsWithoutSizesEndWhereSomethingElseBegins)
{
    write("a.s", R"(.text
        .globl sized, bare
        .type sized, %function
        sized: .fill 8
        label: .fill 8
        .size sized, 16
        .fill 16
        bare: .fill 16
        hidden: .cfi_startproc
        .fill 16
        .cfi_endproc)");
    run("gcc -shared -nostdlib -Wl,--eh-frame-hdr a.s -o a && strip a -o stripped");
    uint64_t start = symbol("a", "sized").start;
    auto quarters = [&](const char *file) {
        std::string all;
        for (uint64_t at = start; at <= start + 64; at += 16)
            for (const std::string &name : survey(file, {at, at + 16}).outermost)
                all += name + " ";
        return all;
    };
    EXPECT_EQ(quarters("a"), "sized ? bare hidden ? ");
    EXPECT_EQ(quarters("stripped"), "sized ? bare ? ? ");
}

class Stubs : public Builds
{
};

TEST_P(Stubs, AreNamedAsTheDisassemblerNamesThem)
{
    std::string command = GetParam(), compiler = command.substr(0, command.find(' '));
    REQUIRE_PROGRAM(compiler);
    write("s.c", R"(int puts(const char *), atoi(const char *), putchar(int);
        int (*volatile pointer)(int);
        int main(int argc, char **argv) {
            pointer = putchar;
            return puts(argv[0]) + atoi(argv[1]) + putchar(argc); })");
    run(command + " -O1 s.c -o s");
    std::istringstream labels(run(compiler.substr(0, compiler.size() - 3) +
                                  "objdump -d s | sed -n 's/ <\\(.*@plt\\)>:$/ \\1/p'"));
    Texts seen;
    uint64_t address;
    for (std::string name; labels >> std::hex >> address >> name; seen.insert(name))
        EXPECT_EQ(survey("s", {address, address + 8}).outermost, Texts{name});
    for (const char *name : {"puts@plt", "atoi@plt", "putchar@plt"})
        EXPECT_AMONG(seen, name);
    Range lazy = section("s", ".plt");
    EXPECT_AMONG(survey("s", lazy).outermost, "puts@plt");
    EXPECT_EQ(survey("s", {lazy.start, lazy.start + 16}).outermost, Texts{"?"});
}

INSTANTIATE_TEST_SUITE_P(
    Of, Stubs,
    testing::Values("gcc -fPIE -pie", "gcc -fno-pie -no-pie",
#ifdef __x86_64__
                    "gcc -fcf-protection -Wl,-z,ibtplt",
#endif
                    "aarch64-linux-gnu-gcc",
                    "aarch64-linux-gnu-gcc -fno-pie -no-pie -Wl,-z,force-bti,-z,pac-plt"));

TEST_F(Binaries, ADebugFileIsFoundByBuildId)
{
    Range outer = build_stripped();
    EXPECT_EQ(survey("p", outer).chains, Texts{"?"});
    run("d=root/usr/lib/debug/.build-id/ab && mkdir -p $d && mv p.debug $d/cdef0123456789.debug");
    EXPECT_AMONG(survey("p", outer, path("root").c_str()).chains, CHAIN);
    setenv("PERFLOOM_DEBUG_PATH", (path("none") + "::" + path("root/usr/lib/debug")).c_str(), 1);
    EXPECT_AMONG(survey("p", outer).chains, CHAIN);
}

TEST_F(Binaries, ADebugFileIsFoundByItsLinkButNotThatOfAnotherBuild)
{
    for (bool has_id : {true, false}) {
        Range outer = build_stripped(has_id ? "" : "-Wl,--build-id=none");
        run("objcopy --add-gnu-debuglink=p.debug p");
        EXPECT_AMONG(survey("p", outer).chains, CHAIN);
        run("mkdir -p .debug && mv p.debug .debug && mkfifo p.debug");
        EXPECT_AMONG(survey("p", outer).chains, CHAIN);

        run("rm -r p.debug .debug && mv p old");
        build_stripped(has_id ? "-Wl,--build-id=0xabcdef012345678a" : "-Wl,--build-id=none -g3");
        run("mkdir -p .build-id/ab && cp p.debug .build-id/ab/cdef0123456789.debug");
        setenv("PERFLOOM_DEBUG_PATH", folder.c_str(), 1);
        EXPECT_EQ(survey("old", outer).chains, Texts{"?"});
        EXPECT_CONTAINS(problem("old", outer), ".debug is of another build");
        run("rm -r .build-id");
    }
}

TEST_F(Binaries, WhatDwzHasSharedIsReadButNotFromAnotherBuild)
{
    REQUIRE_PROGRAM("dwz");
    run("gcc -O2 -g src/p.c -o p && cp p q && cp p r && dwz -m shared -M shared p q");
    Survey found = survey("p");
    EXPECT_AMONG(found.chains, CHAIN);
    EXPECT_EQ(found.functions, survey("r").functions);
    run("gcc -O2 -g -Dmiddle=centre src/p.c -o q && cp q r && dwz -m shared -M shared q r");
    EXPECT_EQ(survey("p", symbol("p", "outer")).chains, Texts{"outer"});
    EXPECT_CONTAINS(problem("p", symbol("p", "outer")), "shared is of another build");
}

TEST_F(Binaries, MiniDebugInfoGivesSymbols)
{
    REQUIRE_PROGRAM("xz");
    for (const char *options : {"-fPIE -pie", "-no-pie"}) {
        Range outer = build_stripped(options);
        run("strip -g p.debug && xz -0f p.debug && objcopy --add-section .gnu_debugdata=p.debug.xz "
            "p");
        EXPECT_EQ(survey("p", outer).chains, Texts{"outer"});
    }
}

TEST_F(Binaries, WithoutSectionHeadersTheDynamicSymbolsAreLeft)
{
    run("gcc -O2 -shared -fPIC src/p.c -o p");
    Range outer = symbol("p", "outer");
    std::string bytes = read("p");
    auto *header = reinterpret_cast<Elf64_Ehdr *>(bytes.data());
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    write("p", bytes);
    EXPECT_EQ(survey("p", outer).chains, Texts{"outer"});
}

TEST_F(Binaries, TheVdsoIsReadFromAnImage)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const auto *image = reinterpret_cast<const Elf64_Ehdr *>(getauxval(AT_SYSINFO_EHDR));
    if (!image)
        GTEST_SKIP() << "There is no vDSO";
    size_t size = image->e_shoff + size_t{image->e_shnum} * image->e_shentsize;
    int fd = memfd_create("vdso", 0);
    ASSERT_EQ(::write(fd, image, size), size);
    Binary binary(loom_binary_open(fd, "[vdso]", nullptr), loom_binary_close);
    ASSERT_TRUE(binary);
    std::string all;
    loom_scope_line lines[LOOM_MAX_INLINED];
    for (uint64_t address = 0; address < size; address += 4)
        if (loom_binary_describe(binary.get(), address, lines) && lines[0].function)
            all += lines[0].function;
    EXPECT_CONTAINS(all, "clock_gettime");
}

TEST_F(Binaries, NoDescriptorStaysOpen)
{
    Range outer = build_stripped("-gsplit-dwarf");
    run("objcopy --add-gnu-debuglink=p.debug p");
    auto count = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    };
    auto before = count();
    EXPECT_FALSE(load("src/p.c"));
    Binary binary = load("p");
    loom_scope_line lines[LOOM_MAX_INLINED];
    EXPECT_EQ(loom_binary_describe(binary.get(), outer.start, lines), 3U);
    EXPECT_EQ(count(), before);
}

TEST_F(Binaries, DamageIsSurvived)
{
    run("gcc -O2 -g -shared -nostdlib -fPIC -Wl,-z,noseparate-code,-z,norelro src/p.c -o p");
    Range text = section("p", ".text");
    const std::string good = read("p");
    std::mt19937 random(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp): a failure has to repeat. */
    std::set<Texts> outcomes;
    for (int round = 0; round < 1000; round++) {
        std::string bytes = good;
        for (int i = 0; i < 8; i++)
            bytes[random() % bytes.size()] = static_cast<char>(random());
        if (round % 20 == 0)
            bytes.resize(random() % bytes.size());
        std::filesystem::remove(path("p"));
        write("p", bytes);
        outcomes.insert(survey("p", text).chains);
    }
    EXPECT_GT(outcomes.size(), 50U) << "The damage has missed what is read.";
}

TEST_F(Binaries, CxxFunctionsAreQualifiedAndTheSameWhereInlined)
{
    write("p.cc", R"(volatile int sink;
        #define INLINE __attribute__((always_inline))
        namespace geo {
        template <class T> struct Box { INLINE T grow(T by) const { sink = 1; return by; } };
        namespace { struct Local { INLINE static void touch(int) { sink = 2; } }; }
        template <class F> INLINE inline void apply(F f) { f(); sink = 5; }
        extern "C" void plain() { sink = 4; }
        void work(int n) {
            Box<long>().grow(n);
            Local::touch(n);
            apply([]() INLINE { sink = 3; });
        }
        auto method = &Box<long>::grow;
        auto function = &Local::touch;
        })");
    run("g++ -O2 -g -shared -fPIC p.cc -o p");
    Survey found = survey("p");
    std::string grow = "geo::Box<long>::grow(long) const";
    std::string touch = "geo::(anonymous namespace)::Local::touch";
    std::string apply = "geo::apply<geo::work(int)::<lambda()> >";
    std::string lambda = "geo::work(int)::{lambda}::operator()";
    for (const std::string &chain :
         {grow + ":4", "geo::work(int):9 > " + grow + ":4", touch + ":5",
          "geo::work(int):10 > " + touch + ":5", "geo::work(int):11 > " + apply + ":6"})
        EXPECT_AMONG(found.chains, chain);
    std::string file = " " + path("p.cc:");
    EXPECT_EQ(found.functions,
              (Texts{grow + file + "4", touch + file + "5", apply + file + "6",
                     "plain" + file + "7", "geo::work(int)" + file + "8", lambda + file + "11"}));

    REQUIRE_PROGRAM("clang");
    run("clang -O2 -g -shared -fPIC p.cc -o p");
    EXPECT_AMONG(survey("p").chains, "geo::work(int):9 > " + grow + ":4");
    run("clang -O2 -gline-tables-only -shared -fPIC p.cc -o p");
    EXPECT_AMONG(survey("p").chains, "geo::work(int):9 > grow:4");
}

TEST_F(Binaries, RustFunctionsAreQualified)
{
    REQUIRE_PROGRAM("rustc");
    write("p.rs", R"(#![no_std]
        pub mod geo {
            #[inline(always)] fn leaf(n: u32) -> u32 { n ^ 77 }
            #[inline(never)] pub fn work(n: u32) -> u32 { leaf(n) }
        })");
    for (std::string options : {"", "-Csymbol-mangling-version=v0"}) {
        run("rustc -O -g --crate-type=lib --emit=obj p.rs " + options + " && gcc -shared p.o -o p");
        EXPECT_AMONG(survey("p").chains, "p::geo::work:4 > p::geo::leaf:3");
    }
}

TEST_F(Binaries, FortranProceduresFollowTheirModule)
{
    REQUIRE_PROGRAM("gfortran");
    write("p.f90", "module geo\ncontains\nsubroutine work(n)\nn = 1\nend subroutine\nend module\n");
    for (std::string debug : {"-g", "-g0"}) {
        run("gfortran -shared -fPIC p.f90 -o p " + debug);
        EXPECT_EQ(names("p", "__geo_MOD_work"), Texts{"geo::work"});
    }
}

static std::string demangled(const std::string &symbol)
{
    char name[LOOM_MAX_FUNCTION_NAME];
    loom_demangle(symbol.c_str(), name);
    return name;
}

TEST(Demangling, DropsWhatIsNotInTheSource)
{
    EXPECT_EQ(demangled("_Z3maxIiET_S0_S0_.isra.0.cold"), "max<int>(int, int)");
    EXPECT_EQ(demangled("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123"), "core::fmt::write");
    EXPECT_EQ(demangled("_RNvNtCs1234_5crate3geo4work"), "crate::geo::work");
    EXPECT_EQ(demangled("memcpy@@GLIBC_2.14"), "memcpy");
    EXPECT_EQ(demangled("f.part.0.constprop.12"), "f");
    EXPECT_EQ(demangled("f._omp_fn.1.cold"), "f._omp_fn.1");
    EXPECT_EQ(demangled("runtime.main.func1"), "runtime.main.func1");
    EXPECT_EQ(demangled("_Znonsense"), "_Znonsense");
}

TEST(Demangling, CutsLongNames)
{
    EXPECT_EQ(demangled("_Z2000" + std::string(2000, 'f') + "v"), std::string(2000, 'f') + "()");
    EXPECT_EQ(demangled(std::string(9000, 'f')), std::string(LOOM_MAX_FUNCTION_NAME - 1, 'f'));
    /* Each parameter is a pair of the one before, which comes to some hundred gigabytes. */
    std::string symbol = "_Z1f1PIiiE";
    for (char before : std::string("0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"))
        symbol += std::string("S_IS") + before + "_S" + before + "_E";
    EXPECT_EQ(demangled(symbol).size(), LOOM_MAX_FUNCTION_NAME - 1);
}
