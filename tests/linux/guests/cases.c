// `guest SUBJECT.c` runs the cases of that file, and `guest CASE` one of them.

#include "check.h"

static struct {
    const char* subject;
    const char* name;
    void (*run)(void);
} cases[200];
static int case_count;

const char* program;

void add_case(const char* subject, const char* name, void (*run)(void)) {
    cases[case_count].subject = subject;
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void failed(const char* file, int line, const char* what) {
    fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, what, errno);
    _exit(1);
}

pthread_t start(void* (*run)(void*), void* argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void* join(pthread_t thread) {
    void* result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

void sleep_for(long milliseconds) {
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&span, &span) != 0) {
    }
}

long long now_on(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int outcome_of(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int file_with(const char* name, const char* text) {
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0700);
    CHECK(file >= 0 && pwrite(file, text, strlen(text), 0) == (ssize_t)strlen(text));
    return file;
}

int main(int count, char** arguments) {
    program = arguments[0];
    if (count == 3) {
        // What the cases on exec start: it tells whether a descriptor is still open.
        return fcntl(atoi(arguments[1]), F_GETFD) >= 0 ? atoi(arguments[2]) : atoi(getenv("IF_CLOSED"));
    }
    // The cases count on the low descriptors being free, and a test harness may have left some open.
    for (int descriptor = 3; descriptor < 100; ++descriptor) {
        close(descriptor);
    }
    for (int index = 0; index < case_count; ++index) {
        if (strcmp(cases[index].subject, arguments[1]) == 0 || strcmp(cases[index].name, arguments[1]) == 0) {
            cases[index].run();
            printf("passed %s\n", cases[index].name);
            fflush(stdout);
        }
    }
    return 0;
}
