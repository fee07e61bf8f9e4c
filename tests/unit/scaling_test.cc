#include <gtest/gtest.h>

#include <random>

extern "C" {
#include "workload/base/scaling.h"
}

class Scaling : public testing::Test
{
  protected:
    /* Returns what the reading adds to the total. */
    uint64_t step(loom_reading reading, bool last = false)
    {
        uint64_t before = total();
        counted = loom_scaler_advance(&scaler, reading, last);
        return total() - before;
    }

    uint64_t total() const
    {
        return loom_scaler_total(&scaler);
    }

    loom_scaler scaler{};
    bool counted = false;
};

TEST_F(Scaling, ACounterThatAlwaysRanKeepsEveryBit)
{
    const uint64_t beyond_a_double = (1ULL << 60) + 1;
    EXPECT_EQ(step({beyond_a_double, 10, 10}), beyond_a_double);
    EXPECT_EQ(step({beyond_a_double + 3, 20, 20}), 3U);
    EXPECT_TRUE(counted);
}

/* Scaling the cumulative figures would give 200 and then 147: a step back. */
TEST_F(Scaling, EachIntervalIsScaledByItsOwnShare)
{
    EXPECT_EQ(step({100, 10, 5}), 200U);
    EXPECT_EQ(step({110, 20, 15}), 10U);
    EXPECT_TRUE(counted);
}

TEST_F(Scaling, AnIntervalInWhichTheTargetSleptIsATrueZero)
{
    step({100, 10, 5});
    EXPECT_EQ(step({100, 10, 5}), 0U);
    EXPECT_TRUE(counted);
}

TEST_F(Scaling, AGapIsNotCountedAndIsFilledWhenTheCounterRunsAgain)
{
    step({100, 10, 10});
    EXPECT_EQ(step({100, 20, 10}), 0U);
    EXPECT_FALSE(counted);
    EXPECT_EQ(step({200, 30, 20}), 200U);
    EXPECT_TRUE(counted);
}

TEST_F(Scaling, AGapAtTheStartIsFilledAtTheFirstRateSeen)
{
    step({0, 30, 0});
    EXPECT_FALSE(counted);
    EXPECT_EQ(step({70, 40, 10}), 280U);
    EXPECT_TRUE(counted);
}

TEST_F(Scaling, AGapAtTheEndIsFilledByTheLastReading)
{
    step({100, 10, 10});
    EXPECT_EQ(step({100, 25, 10}, true), 150U);
    EXPECT_TRUE(counted);
}

TEST_F(Scaling, ACounterThatNeverRanIsNeverCounted)
{
    step({0, 10, 0});
    EXPECT_FALSE(counted);
    step({0, 10, 0});
    EXPECT_FALSE(counted);
    step({0, 20, 0}, true);
    EXPECT_FALSE(counted);
}

TEST_F(Scaling, TheWildestRatioStillFitsASignedCount)
{
    step({1ULL << 40, UINT64_MAX, 1}, true);
    EXPECT_GT(total(), 1ULL << 40);
    EXPECT_LE(total(), uint64_t{INT64_MAX});
}

TEST_F(Scaling, ASteadyRateIsRecoveredWhateverTheSchedule)
{
    std::mt19937_64 random(1);
    loom_reading reading{};
    for (int i = 1; i <= 1000; i++) {
        uint64_t ran = random() % 3 ? random() % 1001 : 0;
        reading = {reading.value + 7 * ran, reading.enabled + 1000, reading.running + ran};
        step(reading, i == 1000);
    }
    EXPECT_EQ(total(), 7 * reading.enabled);
}

TEST_F(Scaling, TheTotalNeverFallsNorIsBelowTheRawValue)
{
    for (unsigned seed = 0; seed < 200; seed++) {
        std::mt19937_64 random(seed);
        auto amount = [&] { return random() % 4 ? random() % (1ULL << random() % 32) : 0; };
        scaler = {};
        loom_reading reading{};
        for (int i = 1; i <= 200; i++) {
            uint64_t ran = amount();
            reading.value += ran ? amount() : 0;
            reading.running += ran;
            reading.enabled += ran + amount();
            uint64_t before = total();
            step(reading, i == 200);
            ASSERT_GE(total(), before) << "seed " << seed << ", reading " << i;
            ASSERT_GE(total(), reading.value) << "seed " << seed << ", reading " << i;
        }
    }
}

TEST_F(Scaling, AReadingThatGoesBackAddsNothing)
{
    step({100, 10, 10});
    EXPECT_EQ(step({90, 9, 9}), 0U);
    EXPECT_EQ(step({120, 20, 20}), 20U);
}

TEST_F(Scaling, KindsOfCoreAreJoinedOverTheTimeThatBothSaw)
{
    loom_reading whole{600, 101, 60};
    loom_reading_join(&whole, {200, 100, 40});
    EXPECT_EQ(step(whole), 800U);
    EXPECT_EQ(scaler.lost, 0U);
}
