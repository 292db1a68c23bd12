#include "check.h"

#include <spawn.h>

static char* const environment[] = {"IF_CLOSED=21", NULL};

static void* fork_and_wait(void* unused) {
    pid_t child = fork();
    if (child == 0) {
        _exit(syscall(SYS_gettid) == getpid() ? 4 : 0);
    }
    return (void*)(intptr_t)outcome_of(child);
}

CASE(fork_from_any_thread) {
    CHECK(fork_and_wait(NULL) == (void*)4 && join(start(fork_and_wait, NULL)) == (void*)4);
    FAILS_WITH(ECHILD, wait(NULL));
}

static volatile pid_t ended;

static void note_child(int signal, siginfo_t* info, void* context) {
    ended = info->si_status == SIGTERM && info->si_code == CLD_KILLED ? info->si_pid : ended;
}

CASE(are_stopped_and_killed) {
    int status;
    siginfo_t info;
    handle(SIGCHLD, note_child, SA_RESTART | SA_NOCLDSTOP);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        pause();
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && kill(child, SIGCONT) == 0);
    CHECK(waitpid(child, &status, WNOHANG) == 0 && kill(child, SIGTERM) == 0);
    CHECK(waitid(P_PID, child, &info, WEXITED) == 0 && info.si_pid == child && info.si_status == SIGTERM);
    while (ended != child) {
        sleep_for(1);
    }
    signal(SIGCHLD, SIG_DFL);
}

CASE(get_time_to_run_while_their_parent_sleeps) {
    pid_t child = fork();
    if (child == 0) {
        for (volatile int round = 0; round < 5000000; ++round) {
        }
        _exit(0);
    }
    for (int naps = 0; waitpid(child, NULL, WNOHANG) == 0; ++naps) {
        CHECK(naps < 1000);
        sleep_for(50);
    }
}

CASE(exec_the_same_program) {
    for (int flags = 0; flags <= O_CLOEXEC; flags += O_CLOEXEC) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(dup3(0, 30, flags) == 30);
            execle("/proc/self/exe", "again", "30", "20", NULL, environment);
        }
        CHECK(outcome_of(child) == (flags == 0 ? 20 : 21));
    }
}

CASE(exec_scripts_and_the_hosts_programs) {
    char line[32] = {0};
    CHECK(system("exit 3") == 3 << 8);
    close(file_with("script", "#! /bin/sh -e\necho \"$0 $1\"\n"));
    FILE* output = popen("./script word", "r");
    CHECK(fgets(line, sizeof line, output) != NULL && strcmp(line, "./script word\n") == 0 && pclose(output) == 0);
    close(file_with("script", "#!/bin/sh\nexit $1\n"));
    pid_t child;
    CHECK(posix_spawn(&child, "script", NULL, NULL, (char*[]){"name", "9", NULL}, environment) == 0);
    CHECK(outcome_of(child) == 9);
    close(file_with("text", "no program"));
    FAILS_WITH(ENOEXEC, execl("text", "text", NULL));
    FAILS_WITH(EACCES, execl(".", ".", NULL));
}

CASE(spawn_tells_why_it_failed) {
    pid_t child;
    CHECK(posix_spawn(&child, "missing", NULL, NULL, (char*[]){"missing", NULL}, environment) == ENOENT);
    CHECK(posix_spawn(&child, program, NULL, NULL, (char*[]){"again", "0", "5", NULL}, environment) == 0);
    CHECK(outcome_of(child) == 5);
}

CASE(vfork_waits_and_shares) {
    static volatile int global;
    volatile int local = 0;
    pid_t child = vfork();
    if (child == 0) {
        global = 1;
        local = 2;
        _exit(3);
    }
    CHECK(global == 1 && local == 2 && outcome_of(child) == 3);
}
