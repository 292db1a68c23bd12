#include "check.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <ucontext.h>

static volatile int seen;
static volatile intptr_t values;
static siginfo_t last;
static pthread_t receiver;
static int ends[2];

static void note(int signal, siginfo_t* info, void* context) {
    last = *info;
    receiver = pthread_self();
    values = values * 10 + info->si_value.sival_int % 10;
    ++seen;
}

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static void mask(int how, int signal) {
    const sigset_t set = only(signal);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static void alarm_every(int which, long microseconds) {
    const struct itimerval setting = {{0, microseconds}, {0, microseconds}};
    CHECK(setitimer(which, &setting, NULL) == 0);
}

CASE(wait_while_blocked_and_queue_if_real_time) {
    sigset_t pending;
    seen = 0;
    handle(SIGUSR1, note, 0);
    handle(SIGRTMAX, note, 0);
    mask(SIG_BLOCK, SIGUSR1);
    mask(SIG_BLOCK, SIGRTMAX);
    for (int value = 1; value <= 3; ++value) {
        CHECK(kill(getpid(), SIGUSR1) == 0 && sigqueue(getpid(), SIGRTMAX, (union sigval){value}) == 0);
    }
    CHECK(seen == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
    mask(SIG_UNBLOCK, SIGUSR1);
    CHECK(seen == 1 && last.si_code == SI_USER && last.si_pid == getpid());
    values = 0;
    mask(SIG_UNBLOCK, SIGRTMAX);
    CHECK(seen == 4 && values == 123 && last.si_code == SI_QUEUE);
    FAILS_WITH(EINVAL, sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL));
}

static void disturb(int signal) {
    volatile long double value = 3;
    volatile double other = signal;
    value = value / other + other * other;
    ++seen;
}

static double calculate(void) {
    double sum = 0;
    long double wide = 0;
    unsigned hash = 1;
    for (unsigned round = 0; round < 20000; ++round) {
        hash = hash & 4 ? hash * 33 + round : hash ^ (round << 3);
        sum += hash % 1000 * 0.25;
        wide += round;
    }
    return sum + wide;
}

CASE(leave_the_registers_alone) {
    double (*volatile run)(void) = calculate;
    const double undisturbed = run();
    seen = 0;
    signal(SIGALRM, disturb);
    alarm_every(ITIMER_REAL, 200);
    while (seen < 30) {
        CHECK(run() == undisturbed);
    }
    alarm_every(ITIMER_REAL, 0);
}

static void feed_pipe(int signal, siginfo_t* info, void* context) {
    if (++seen >= 3) {
        write(ends[1], "x", 1);
    }
}

CASE(interrupt_or_restart_calls) {
    char letter;
    struct timespec span = {50, 0};
    CHECK(pipe(ends) == 0);
    handle(SIGALRM, note, 0);
    alarm_every(ITIMER_REAL, 2000);
    FAILS_WITH(EINTR, read(ends[0], &letter, 1));
    handle(SIGALRM, note, SA_RESTART);
    FAILS_WITH(EINTR, nanosleep(&span, &span));
    CHECK(span.tv_sec >= 40 && span.tv_sec <= 50 && span.tv_nsec != 0);
    FAILS_WITH(EINTR, poll(NULL, 0, -1));
    FAILS_WITH(EINTR, pause());
    seen = 0;
    handle(SIGALRM, feed_pipe, SA_RESTART);
    CHECK(read(ends[0], &letter, 1) == 1 && seen >= 3);
    alarm_every(ITIMER_REAL, 0);

    handle(SIGPIPE, note, 0);
    close(ends[0]);
    FAILS_WITH(EPIPE, write(ends[1], "x", 1));
    CHECK(last.si_signo == SIGPIPE && close(ends[1]) == 0);
}

CASE(are_waited_for) {
    sigset_t set;
    siginfo_t info;
    struct signalfd_siginfo record;
    handle(SIGUSR1, note, SA_RESETHAND);
    mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    sigemptyset(&set);
    seen = 0;
    FAILS_WITH(EINTR, sigsuspend(&set));
    CHECK(seen == 1 && sigprocmask(SIG_BLOCK, NULL, &set) == 0 && sigismember(&set, SIGUSR1));
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);

    set = only(SIGUSR1);
    FAILS_WITH(EAGAIN, sigtimedwait(&set, &info, &(struct timespec){0, 1000000}));
    raise(SIGUSR1);
    CHECK(sigwaitinfo(&set, &info) == SIGUSR1);

    struct pollfd entry = {signalfd(-1, &set, 0), POLLIN};
    CHECK(poll(&entry, 1, 0) == 0);
    pid_t child = fork();
    if (child == 0) {
        _exit(sigqueue(getppid(), SIGUSR1, (union sigval){77}));
    }
    CHECK(poll(&entry, 1, -1) == 1 && read(entry.fd, &record, sizeof record) == sizeof record);
    CHECK(record.ssi_pid == child && record.ssi_int == 77 && poll(&entry, 1, 0) == 0 && outcome_of(child) == 0);
    close(entry.fd);
    mask(SIG_UNBLOCK, SIGUSR1);
}

static void* wait_until_seen(void* unused) {
    sigset_t none;
    sigemptyset(&none);
    sigsuspend(&none);
    return NULL;
}

CASE(go_to_the_right_thread) {
    handle(SIGUSR2, note, 0);
    mask(SIG_BLOCK, SIGUSR2);
    pthread_t thread = start(wait_until_seen, NULL);
    CHECK(kill(getpid(), SIGUSR2) == 0 && join(thread) == NULL && pthread_equal(receiver, thread));
    thread = start(wait_until_seen, NULL);
    mask(SIG_UNBLOCK, SIGUSR2);
    CHECK(pthread_kill(thread, SIGUSR2) == 0 && join(thread) == NULL && pthread_equal(receiver, thread));
}

static sigjmp_buf escape;
static char spare_stack[65536];

static void escape_overflow(int signal, siginfo_t* info, void* context) {
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_ONSTACK);
    CHECK((char*)&stack > spare_stack && (char*)&stack < spare_stack + sizeof spare_stack);
    siglongjmp(escape, 1);
}

static int recurse(volatile char* outer) {
    volatile char frame[2000];
    frame[0] = *outer;
    return recurse(frame) + frame[0];
}

CASE(a_stack_overflow_is_handled_on_another_stack) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL) == 0);
    handle(SIGSEGV, escape_overflow, SA_ONSTACK);
    if (sigsetjmp(escape, 1) == 0) {
        CHECK(recurse("") == -1);
    }
}

static void allow_access(int signal, siginfo_t* info, void* context) {
    CHECK(info->si_code == SEGV_ACCERR);
    mprotect((void*)((uintptr_t)info->si_addr & -page), page, PROT_READ | PROT_WRITE);
    ++seen;
}

CASE(a_handler_mends_a_fault) {
    volatile int* pages = mmap(NULL, 8 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile int odd = 1;
    handle(SIGSEGV, allow_access, 0);
    seen = 0;
    int sum = 0;
    for (int index = 0; index < 8; ++index) {
        if (index & odd) {
            pages[index * page / sizeof(int)] = index;
        }
        sum += index;
    }
    CHECK(seen == 4 && sum == 28 && pages[7 * page / sizeof(int)] == 7);
}

static void skip_trap(int signal, siginfo_t* info, void* context) {
    mcontext_t* registers = &((ucontext_t*)context)->uc_mcontext;
#if defined __x86_64__
    registers->gregs[REG_RIP] += 2;
    registers->gregs[REG_RAX] = 42;
#elif defined __aarch64__
    registers->pc += 4;
    registers->regs[0] = 42;
#else
    registers->arm_pc += registers->arm_cpsr & 0x20 ? 2 : 4;
    registers->arm_r0 = 42;
#endif
}

CASE(a_handler_changes_the_registers) {
    handle(SIGILL, skip_trap, 0);
#if defined __x86_64__
    register long result __asm__("rax") = 0;
    __asm__ volatile("ud2" : "+r"(result));
#elif defined __aarch64__
    register long result __asm__("x0") = 0;
    __asm__ volatile("udf #0" : "+r"(result));
#else
    register long result __asm__("r0") = 0;
    __asm__ volatile("udf #0" : "+r"(result));
#endif
    CHECK(result == 42);
}

CASE(come_from_timers) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_int = 8};
    struct itimerspec setting = {{0, 1000000}, {0, 1000000}};
    const sigset_t set = only(SIGUSR1);
    siginfo_t info;
    mask(SIG_BLOCK, SIGUSR1);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &setting, NULL) == 0);
    sleep_for(6);
    CHECK(sigwaitinfo(&set, &info) == SIGUSR1 && info.si_code == SI_TIMER && info.si_value.sival_int == 8);
    CHECK(info.si_overrun >= 3 && timer_delete(timer) == 0);

    uint64_t expiries = 0;
    int file = timerfd_create(CLOCK_MONOTONIC, 0);
    const long long before = now_on(CLOCK_MONOTONIC);
    CHECK(timerfd_settime(file, 0, &setting, NULL) == 0 && read(file, &expiries, 8) == 8 && expiries >= 1);
    CHECK(now_on(CLOCK_MONOTONIC) - before >= 1000000);
    CHECK(timerfd_gettime(file, &setting) == 0 && setting.it_interval.tv_nsec == 1000000 && close(file) == 0);

    const long long cpu_before = now_on(CLOCK_THREAD_CPUTIME_ID);
    seen = 0;
    handle(SIGPROF, note, 0);
    alarm_every(ITIMER_PROF, 1000);
    while (seen == 0) {
    }
    alarm_every(ITIMER_PROF, 0);
    CHECK(now_on(CLOCK_THREAD_CPUTIME_ID) > cpu_before);
    CHECK(alarm(100) == 0 && alarm(0) >= 90);
}
