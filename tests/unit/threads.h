/* For the tests that run under ThreadSanitizer too. */
#ifndef LOOM_TESTS_UNIT_THREADS_H
#define LOOM_TESTS_UNIT_THREADS_H

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

constexpr int THREADS = 4;

/* Calls `work` with each index, all at once. */
inline void in_threads(const std::function<void(int)> &work)
{
    std::vector<std::thread> threads;
    threads.reserve(THREADS);
    for (int i = 0; i < THREADS; i++)
        threads.emplace_back(work, i);
    for (std::thread &thread : threads)
        thread.join();
}

/* A thread that repeats `work` to the end of the scope. It has done so once at the start. */
class Repeater
{
  public:
    explicit Repeater(const std::function<void()> &work)
        : thread([this, work] {
              for (; !must_stop.load(UNORDERED); has_worked.store(true, UNORDERED))
                  work();
          })
    {
        while (!has_worked.load(UNORDERED))
            std::this_thread::yield();
    }
    Repeater(const Repeater &) = delete;
    ~Repeater()
    {
        must_stop.store(true, UNORDERED);
        thread.join();
    }

  private:
    /* Any order between the threads would hide races from the sanitizer. */
    static constexpr std::memory_order UNORDERED = std::memory_order_relaxed;
    std::atomic<bool> must_stop{false};
    std::atomic<bool> has_worked{false};
    std::thread thread;
};

/* Whether `check` holds in a fork. One that hangs is ended. */
inline bool holds_in_fork(const std::function<bool()> &check)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        _exit(check() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

#endif
