// Clocks and timers.

#include "check.h"

#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/timex.h>

CASE(reads_the_state_of_the_clock) {
    struct timex state = {0};
    struct timespec resolution;
    CHECK(adjtimex(&state) >= 0 && state.tick > 9000 && state.tick < 11000 && labs(state.time.tv_sec - time(NULL)) < 5);
    CHECK(clock_getres(CLOCK_MONOTONIC_COARSE, &resolution) == 0 && resolution.tv_nsec >= 1000000);
}

CASE(a_null_setting_disarms_an_interval_timer) {
    struct itimerval setting = {.it_value = {100}};
    CHECK(setitimer(ITIMER_REAL, &setting, NULL) == 0 && syscall(SYS_setitimer, ITIMER_REAL, NULL, NULL) == 0);
    CHECK(getitimer(ITIMER_REAL, &setting) == 0 && setting.it_value.tv_sec == 0);
}

CASE(sets_a_timerfd) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec setting = {{7, 0}, {100, 0}}, old;
    FAILS_WITH(EINVAL, timerfd_settime(timer, 4, &setting, NULL));
    CHECK(timerfd_settime(timer, 0, &setting, NULL) == 0 && timerfd_settime(timer, 0, &setting, &old) == 0);
    CHECK(old.it_interval.tv_sec == 7 && old.it_value.tv_sec > 50);
    CHECK(timerfd_gettime(timer, &old) == 0 && old.it_value.tv_sec > 50 && close(timer) == 0);
}

static volatile int done;

static void* spin(void* unused) {
    while (!done) {
    }
    return NULL;
}

CASE(a_timerfd_rejects_writes_and_short_reads_while_other_threads_run) {
    pthread_t thread = start(spin, NULL);
    uint64_t count = 1;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    FAILS_WITH(EINVAL, write(timer, &count, sizeof count));
    FAILS_WITH(EINVAL, read(timer, &count, 4));
    done = 1;
    join(thread);
    done = 0;
    close(timer);
}

CASE(sleeps_until_the_process_has_used_cpu_time) {
    pthread_t thread = start(spin, NULL);
    long long before = now_on(CLOCK_PROCESS_CPUTIME_ID);
    CHECK(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &(struct timespec){0, 5000000}, NULL) == 0);
    CHECK(now_on(CLOCK_PROCESS_CPUTIME_ID) - before >= 5000000);
    done = 1;
    join(thread);
}

CASE(the_virtual_counter_runs_during_a_sleep) {
#ifdef __aarch64__
    uint64_t frequency, before, after;
    __asm__ volatile("mrs %0, cntfrq_el0; mrs %1, cntvct_el0" : "=r"(frequency), "=r"(before));
    sleep_for(50);
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(after));
    CHECK(after - before >= frequency / 25);
#endif
}
