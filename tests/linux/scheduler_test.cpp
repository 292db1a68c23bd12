// The order that sched(7) prescribes for real-time threads. A guest would need privileges to ask for it.

#include "emu/linux/scheduler.hpp"

#include <gtest/gtest.h>

namespace emucov::kernel {
namespace {

/// Gives thread N the Nth attributes, and returns the threads that get the next six time slices.
std::string order_of(const std::vector<Scheduling>& threads, bool yields = false) {
    const Target& target = target_named("aarch64");
    Machine machine(target, target.cpus.front(), {});
    const Clock clock(true);
    Scheduler scheduler(clock);
    scheduler.start(machine);
    for (const Scheduling& attributes : threads) {
        Thread& thread = &attributes == threads.data() ? scheduler.current() : scheduler.spawn();
        thread.scheduling = attributes;
        scheduler.attributes_changed(thread);
    }
    std::string order;
    while (order.size() < 6 && scheduler.schedule()) {
        order += std::to_string(scheduler.current().serial);
        if (yields) {
            scheduler.yield();
        }
    }
    return order;
}

Scheduling on_cpus(std::initializer_list<int> cpus, int policy = SCHED_OTHER, int priority = 0) {
    Scheduling attributes{.policy = policy, .priority = priority};
    for (const int cpu : cpus) {
        CPU_SET(cpu, &attributes.affinity);
    }
    return attributes;
}

TEST(Scheduler, ARealTimeThreadKeepsLowerOnesFromItsOnlyCpu) {
    EXPECT_EQ(order_of({on_cpus({0}), on_cpus({0}, SCHED_FIFO, 1), on_cpus({0}, SCHED_FIFO, 2)}), "222222");
    EXPECT_EQ(order_of({on_cpus({0}), on_cpus({0}, SCHED_RR, 1), on_cpus({0}, SCHED_RR, 1)}), "121212");
}

TEST(Scheduler, AFifoThreadKeepsItsCpuUntilItYields) {
    const std::vector threads = {on_cpus({0}, SCHED_FIFO, 1), on_cpus({0}, SCHED_FIFO, 1)};
    EXPECT_EQ(order_of(threads), "111111");
    EXPECT_EQ(order_of(threads, true), "101010");
}

TEST(Scheduler, ThreadsThatCanUseAnotherCpuStillRun) {
    EXPECT_EQ(order_of({on_cpus({0, 1}), on_cpus({0, 1}, SCHED_FIFO, 1)}), "101010");
    const std::string order = order_of({on_cpus({0}), on_cpus({0}, SCHED_FIFO, 1), on_cpus({1})});
    EXPECT_EQ(order.find('0'), std::string::npos);
    EXPECT_NE(order.find('2'), std::string::npos);
}

} // namespace
} // namespace emucov::kernel
