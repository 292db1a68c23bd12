// The attributes of a process and of its threads, and what /proc says of them.

#include "check.h"

#include <dirent.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static int wake_up[2];
static volatile int other_id;

static void* wait_to_be_woken(void* unused) {
    char byte;
    prctl(PR_SET_NAME, "other");
    other_id = syscall(SYS_gettid);
    CHECK(read(wake_up[0], &byte, 1) == 1);
    return NULL;
}

static pthread_t start_other(void) {
    other_id = 0;
    CHECK(pipe(wake_up) == 0);
    pthread_t thread = start(wait_to_be_woken, NULL);
    while (other_id == 0) {
        sched_yield();
    }
    return thread;
}

static void end_other(pthread_t thread) {
    CHECK(write(wake_up[1], "", 1) == 1);
    join(thread);
    close(wake_up[0]), close(wake_up[1]);
}

static char* text_at(int directory, const char* path) {
    static char text[1 << 16];
    int file = openat(directory, path, O_RDONLY);
    ssize_t size = read(file, text, sizeof text - 1);
    CHECK(size > 0 && close(file) == 0);
    text[size] = 0;
    return text;
}

CASE(keeps_the_flags_of_prctl) {
    CHECK(prctl(PR_GET_DUMPABLE) == 1 && prctl(PR_SET_DUMPABLE, 0L) == 0 && prctl(PR_GET_DUMPABLE) == 0);
    FAILS_WITH(EINVAL, prctl(PR_SET_DUMPABLE, 2L));
    CHECK(prctl(PR_SET_DUMPABLE, 1L) == 0);
    CHECK(prctl(PR_GET_KEEPCAPS) == 0 && prctl(PR_SET_KEEPCAPS, 1L) == 0 && prctl(PR_GET_KEEPCAPS) == 1);
    CHECK(prctl(PR_GET_SECCOMP) >= 0);
}

CASE(lists_its_threads) {
    pthread_t thread = start_other();
    char path[64];
    char start_of_stat[64];
    int found = 0;
    DIR* tasks = opendir("/proc/self/task");
    for (struct dirent* entry; (entry = readdir(tasks)) != NULL;) {
        int id = atoi(entry->d_name);
        found += id == getpid() ? 1 : id == other_id ? 10 : id != 0 ? 100 : 0;
    }
    CHECK(found == 11);
    sprintf(path, "%d/stat", other_id);
    sprintf(start_of_stat, "%d (other) ", other_id);
    CHECK(strncmp(text_at(dirfd(tasks), path), start_of_stat, strlen(start_of_stat)) == 0);
    sprintf(path, "/proc/self/task/%d/status", other_id);
    CHECK(access(path, R_OK) == 0 && strncmp(text_at(AT_FDCWD, path), "Name:\tother\n", 12) == 0);
    closedir(tasks);
    end_other(thread);
}

CASE(each_thread_has_its_own_scheduling_attributes) {
    pthread_t thread = start_other();
    cpu_set_t all, one, seen;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    FAILS_WITH(EINVAL, sched_setaffinity(0, sizeof one, &one));
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(other_id, sizeof one, &one) == 0);
    CHECK(sched_getaffinity(other_id, sizeof seen, &seen) == 0 && CPU_EQUAL(&seen, &one));
    CHECK(sched_getaffinity(0, sizeof seen, &seen) == 0 && CPU_EQUAL(&seen, &all));

    int own = getpriority(PRIO_PROCESS, 0);
    CHECK(setpriority(PRIO_PROCESS, other_id, 100) == 0 && getpriority(PRIO_PROCESS, other_id) == 19);
    CHECK(getpriority(PRIO_PROCESS, 0) == own && nice(0) == own);

    int priority = 0;
    CHECK(syscall(SYS_sched_setscheduler, other_id, SCHED_BATCH, &priority) == 0);
    CHECK(syscall(SYS_sched_getscheduler, other_id) == SCHED_BATCH && syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER);
    FAILS_WITH(EINVAL, syscall(SYS_sched_setscheduler, other_id, SCHED_FIFO, &priority));
    end_other(thread);
}

static siginfo_t last_info;
static volatile int receiver;

static void note(int signal, siginfo_t* info, void* context) {
    last_info = *info;
    receiver = syscall(SYS_gettid);
}

CASE(a_descriptor_signals_the_thread_that_owns_it) {
    pthread_t thread = start_other();
    int ends[2];
    struct f_owner_ex owner = {F_OWNER_TID, other_id};
    handle(SIGRTMIN, note, SA_RESTART);
    CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN_EX, &owner) == 0);
    owner.pid = 0;
    CHECK(fcntl(ends[0], F_GETOWN_EX, &owner) == 0 && owner.pid == other_id);
    CHECK(fcntl(ends[0], F_SETSIG, SIGRTMIN) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
    CHECK(write(ends[1], "", 1) == 1);
    while (receiver == 0) {
        sched_yield();
    }
    CHECK(receiver == other_id && last_info.si_fd == ends[0] && last_info.si_band == 0x41);
    close(ends[0]), close(ends[1]);
    end_other(thread);
}

CASE(sigcont_and_stop_signals_cancel_each_other) {
    sigset_t both, pending;
    sigemptyset(&both), sigaddset(&both, SIGTSTP), sigaddset(&both, SIGCONT);
    sigprocmask(SIG_BLOCK, &both, NULL);
    raise(SIGCONT), raise(SIGTSTP), sigpending(&pending);
    CHECK(sigismember(&pending, SIGTSTP) && !sigismember(&pending, SIGCONT));
    raise(SIGCONT), sigpending(&pending);
    CHECK(!sigismember(&pending, SIGTSTP) && sigismember(&pending, SIGCONT));
    sigprocmask(SIG_UNBLOCK, &both, NULL);
}

CASE(describes_the_cpu) {
    enum { at_minsigstksz = 51 };
    const char* text = text_at(AT_FDCWD, "/proc/cpuinfo");
#if defined __aarch64__
    CHECK(strstr(text, "Features\t: fp asimd ") != NULL && strstr(text, "sse2") == NULL);
#elif defined __arm__
    CHECK(strstr(text, "Features\t: half thumb ") != NULL && strstr(text, "sse2") == NULL);
#else
    CHECK(strstr(text, " sse2 ") != NULL);
#endif
    CHECK(sizeof(void*) == 4 || getauxval(at_minsigstksz) >= 512);
}

static int descend(int kibibytes) {
    volatile char frame[1024] = {1};
    return kibibytes == 0 ? 0 : descend(kibibytes - 1) + frame[0];
}

CASE(keeps_to_the_limits_on_data_and_stack) {
    pid_t child = fork();
    if (child == 0) {
        enum { mebibyte = 1 << 20, fresh = MAP_PRIVATE | MAP_ANONYMOUS };
        CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){64 * mebibyte, 64 * mebibyte}) == 0);
        FAILS_WITH(ENOMEM, mmap(NULL, 100 * mebibyte, PROT_READ | PROT_WRITE, fresh, -1, 0));
        char* reserved = mmap(NULL, 100 * mebibyte, PROT_NONE, fresh, -1, 0);
        FAILS_WITH(ENOMEM, mprotect(reserved, 100 * mebibyte, PROT_READ | PROT_WRITE));
        CHECK(mprotect(reserved, mebibyte, PROT_READ | PROT_WRITE) == 0);

        static char spare_stack[1 << 16];
        CHECK(sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL) == 0);
        handle(SIGSEGV, (void (*)(int, siginfo_t*, void*))_exit, SA_ONSTACK);
        CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){mebibyte / 4, mebibyte / 4}) == 0 && descend(100) == 100);
        descend(900);
        _exit(0);
    }
    CHECK(outcome_of(child) == SIGSEGV);
}
