/* Properties of the scaling, on readings that are made up with fixed seeds. */
#include <gtest/gtest.h>

#include <random>

extern "C" {
#include "workload/base/scaling.h"
}

namespace
{

using Wide = unsigned __int128;

/* Half an event for the rounding, and a few bits of a double for each of 100 steps. */
bool is_near(uint64_t estimate, Wide numerator, Wide denominator)
{
    Wide scaled = estimate * denominator;
    Wide error = scaled > numerator ? scaled - numerator : numerator - scaled;
    return error <= denominator / 2 + (denominator >> 20) + (numerator >> 44);
}

/* From 0 to below 2 to the `bits`, with every size as likely as any other. */
uint64_t amount(std::mt19937_64 &random, unsigned bits)
{
    return random() >> (64 - bits) >> random() % bits;
}

} // namespace

TEST(Estimates, OneReadingIsScaledAsTheKernelsManualSays)
{
    for (unsigned seed = 0; seed < 10000; seed++) {
        std::mt19937_64 random(seed);
        uint64_t running = 1 + amount(random, 50);
        loom_reading reading{amount(random, 60), running + amount(random, 50), running};
        Wide product = Wide{reading.value} * reading.enabled;
        loom_scaler scaler{};
        ASSERT_TRUE(loom_scaler_advance(&scaler, reading, true));
        uint64_t total = loom_scaler_total(&scaler);
        ASSERT_TRUE(product / running >> 62 ? total >> 61 : is_near(total, product, running))
            << "seed " << seed;
    }
}

TEST(Estimates, IntervalsWithARateAddUpToTheExactSumOfFractions)
{
    const uint64_t common = 720720; /* a multiple of all numbers up to 16 */
    for (unsigned seed = 0; seed < 300; seed++) {
        std::mt19937_64 random(seed);
        loom_scaler scaler{};
        loom_reading reading{};
        Wide sum = 0;
        for (int i = 1; i <= 100; i++) {
            uint64_t counted = amount(random, 40), ran = 1 + random() % 16, lost = random() % 64;
            reading.value += counted;
            reading.running += ran * 1000000;
            reading.enabled += (ran + lost) * 1000000;
            sum += Wide{counted} * (ran + lost) * (common / ran);
            ASSERT_TRUE(loom_scaler_advance(&scaler, reading, i == 100));
            ASSERT_TRUE(is_near(loom_scaler_total(&scaler), sum, common))
                << "seed " << seed << ", reading " << i;
        }
    }
}

TEST(Estimates, NeverFallNorOverflowWhateverTheReadings)
{
    for (unsigned seed = 0; seed < 1000; seed++) {
        std::mt19937_64 random(seed);
        loom_scaler scaler{};
        uint64_t before = 0;
        for (int i = 1; i <= 30; i++) {
            loom_reading reading{amount(random, 62), amount(random, 64), amount(random, 64)};
            loom_scaler_advance(&scaler, reading, random() % 8 == 0);
            uint64_t total = loom_scaler_total(&scaler);
            ASSERT_GE(total, std::max(before, reading.value)) << "seed " << seed;
            ASSERT_LE(total, uint64_t{INT64_MAX}) << "seed " << seed;
            before = total;
        }
    }
}
