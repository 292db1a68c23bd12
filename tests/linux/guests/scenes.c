// `guest NAME` plays one scene, whose counts or end a test then looks at. Comments mark the lines that it names.

#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static char** arguments;
static volatile int sink;
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second = PTHREAD_MUTEX_INITIALIZER;

static void run_threads(int count, void* (*run)(void*)) {
    pthread_t threads[8];
    for (intptr_t index = 0; index < count; ++index) {
        pthread_create(&threads[index], NULL, run, (void*)index);
    }
    for (int index = 0; index < count; ++index) {
        pthread_join(threads[index], NULL);
    }
}

static void leaf(void) {
    for (int round = 0; round < 100; ++round) {
        sink = round;
    }
}

static void echo(void) {
    char line[100];
    printf("%s|%s|%s|%s|%s", arguments[0], arguments[2], getenv("FIRST"), getenv("SECOND") ?: "unset",
           fgets(line, sizeof line, stdin));
    fputs("to stderr", stderr);
    exit(3);
}

static void* pass_line(void* unused) {
    for (int round = 0; round < 500; ++round) {
        leaf(); // passed by each thread
    }
    return NULL;
}

static void eight_threads(void) {
    run_threads(8, pass_line);
}

static void* work(void* index) {
    for (int round = 0; round < 12; ++round) { // the workers' loop
        pthread_mutex_lock(&first);
        sink = rand();
        if (round % 4 == 0) { // every fourth round
            nanosleep(&(struct timespec){0, 1000}, NULL);
        }
        pthread_mutex_unlock(&first);
    }
    if (index != NULL) { // only the second worker
        leaf();
    }
    pthread_exit(NULL);
}

static void two_workers(void) {
    run_threads(2, work);
}

static void* doze(void* unused) {
    for (int round = 0; round < 2500; ++round) {
        nanosleep(&(struct timespec){0, 100000000}, NULL); // a tenth of a second
        pthread_mutex_lock(&first);
        sink = sink * 3 + (rand() & 1 ? 1 : 2);
        pthread_mutex_unlock(&first);
    }
    return NULL;
}

static void many_sleeps(void) {
    const time_t start = time(NULL);
    srand(start);
    run_threads(4, doze);
    printf("%d seconds, %d\n", (int)(time(NULL) - start), sink);
}

static void time_and_chance(void) {
    unsigned long long drawn, from_device;
    getrandom(&drawn, sizeof drawn, 0);
    read(open("/dev/urandom", O_RDONLY), &from_device, sizeof from_device);
    printf("%lld %llx %llx\n", (long long)time(NULL), drawn, from_device);
}

static void loop_then_fork(void) {
    for (int round = 0; round < 100; ++round) {
        sink = round; // before the fork
    }
    if (fork() == 0) {
        exit(0); // only the child
    }
    wait(NULL); // only the parent
    if (arguments[2] != NULL) {
        abort(); // the parent aborts
    }
}

static void child_task(void) {
    for (int round = 0; round < 100000; ++round) {
        sink = round;
    }
}

static void work_in_child(void) {
    if (fork() == 0) {
        child_task();
        _exit(0);
    }
    wait(NULL);
}

static void kill_child(void) {
    const pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        raise(SIGSTOP); // the child stops
        pause();
    }
    int status;
    waitpid(child, &status, WUNTRACED);
    kill(arguments[2] != NULL ? -child : child, SIGKILL);
    waitpid(child, &status, 0);
    exit(WTERMSIG(status));
}

static void leave_server(void) {
    if (fork() == 0) {
        dup2(open("/dev/null", O_WRONLY), 1);
        dup2(1, 2);
        // It ends only after the test has read the run's output to its end.
        read(open(arguments[2], O_RDONLY), (char*)&sink, 1);
    }
}

static void exec_other(void) {
    leaf(); // before the exec
    execv(arguments[2], arguments + 2);
    exit(errno);
}

static void store_through(int* pointer) {
    *pointer = 1; // the bad store
    sink = 2;     // after the bad store
}

static void crash(void) {
    leaf();                  // before the crash
    store_through((int*)16); // the call that crashes
}

static int descend(int depth) {
    return descend(depth + 1) + 1;
}

static void overflow(void) {
    descend(0);
}

static void* lock_both(void* index) {
    pthread_mutex_lock(index ? &first : &second);
    while (sink++, pthread_mutex_trylock(index ? &second : &first) == 0) {
        pthread_mutex_unlock(index ? &second : &first);
        sched_yield();
    }
    pthread_mutex_lock(index ? &second : &first); // waits for ever
    return NULL;
}

static void deadlock(void) {
    run_threads(2, lock_both); // joins for ever
}

static void spin(void) {
    puts("ready");
    fflush(stdout); // before the spin
    for (;;) {
        sink = 1;
    }
}

static void block(void) {
    int ends[2];
    pipe(ends);
    puts("ready");
    fflush(stdout);
    read(ends[0], ends, 1); // blocks for ever
}

static void odd_calls(void) {
    for (int round = 0; round < 2; ++round) {
        printf("%ld %d\n", syscall(SYS_vhangup), errno == ENOSYS);
    }
    open("no such\nfile", O_RDONLY);
}

static void close_all_from(unsigned first_closed) {
    syscall(436, first_closed, ~0U, 0); // close_range
}

static void vandalize(void) {
    // What the test's own starter left open is not the guest's to write to.
    close_all_from(3);
    DIR* folder = opendir("/proc/self/fd");
    for (struct dirent* entry; (entry = readdir(folder)) != NULL;) {
        printf("%s ", atoi(entry->d_name) > 100 ? entry->d_name : "");
    }
    chdir("/proc/self");
    printf("memory %d\n", open("mem", O_RDWR));
    fflush(stdout);
    for (int descriptor = 3; descriptor < 1024; ++descriptor) {
        write(descriptor, "leak", 4);
        dup2(0, descriptor);
        close(descriptor);
    }
    close_all_from(0);
    umask(0777);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    setuid(12345);
    crash();
}

static void too_many_threads(void) {
    pthread_attr_t small;
    pthread_t thread;
    int started = 1;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_attr_setguardsize(&small, 0);
    pthread_mutex_lock(&first);
    while (pthread_create(&thread, &small, (void* (*)(void*))pthread_mutex_lock, &first) == 0) {
        ++started;
    }
    printf("%d\n", started);
}

static jmp_buf landing;

static void jump_out(void) {
    longjmp(landing, 1);
}

static void go_deep(void) {
    jump_out();
}

static void on_signal(int number) {
    leaf();
}

static sigjmp_buf signal_landing;

static void jump_from_handler(int number) {
    siglongjmp(signal_landing, 1);
}

static void raise_and_be_left(void) {
    raise(SIGUSR2);
}

static ucontext_t main_context, coroutine_context;

static void coroutine(void) {
    for (;;) {
        leaf();
        swapcontext(&coroutine_context, &main_context);
    }
}

static void resume(void) {
    swapcontext(&main_context, &coroutine_context);
}

static void long_task(void) {
    for (int round = 0; round < 100000; ++round) {
        sink = round;
    }
}

static void leave_early(void) {
    static char stack[65536];
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, jump_from_handler);
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine_context, coroutine, 0);
    for (volatile int round = 0; round < 3; ++round) {
        if (setjmp(landing) == 0) {
            go_deep();
        }
        long_task();
        raise(SIGUSR1);
        if (sigsetjmp(signal_landing, 1) == 0) {
            raise_and_be_left();
        }
        long_task();
        resume();
        long_task();
    }
}

/// Writes a function that returns its argument plus or minus one.
static void emit(uint32_t* code, int subtracts) {
#if defined __x86_64__
    const uint8_t bytes[] = {0x89, 0xf8, 0x83, subtracts ? 0xe8 : 0xc0, 0x01, 0xc3};
#elif defined __aarch64__
    const uint32_t bytes[] = {subtracts ? 0x51000400 : 0x11000400, 0xd65f03c0};
#else
    const uint32_t bytes[] = {subtracts ? 0xe2400001 : 0xe2800001, 0xe12fff1e};
#endif
    memcpy(code, bytes, sizeof bytes);
}

/// Runs the adding function five times and the subtracting one twice, in the same place.
static int run_both(void* written, void* run, int toggles_rights) {
    int value = 100;
    for (int subtracts = 0; subtracts < 2; ++subtracts) {
        if (toggles_rights) {
            mprotect(written, 4096, PROT_READ | PROT_WRITE);
        }
        emit(written, subtracts);
        if (toggles_rights) {
            mprotect(written, 4096, PROT_READ | PROT_EXEC);
        }
        __builtin___clear_cache(run, (char*)run + 16);
        for (int round = 0; round < (subtracts ? 2 : 5); ++round) {
            value = ((int (*)(int))run)(value);
        }
    }
    return value;
}

static void generate_code(void) {
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    void* page = mmap(NULL, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%d ", run_both(page, page, 0));
    printf("%d ", run_both(page, page, 1));
    int file = memfd_create("code", 0);
    ftruncate(file, 4096);
    printf("%d\n", run_both(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
                            mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0), 0));
}

/// With no flush of the instruction cache, which on AArch64 the emulator would not see anyway.
static void write_code(void) {
    int file = open("code", O_RDWR | O_CREAT, 0600);
    ftruncate(file, 8192);
    const int all = PROT_READ | PROT_EXEC;
    int (*const views[])(int) = {mmap(NULL, 4096, all, MAP_SHARED, file, 4096),
                                 mmap(NULL, 4096, all, MAP_SHARED, open("code", O_RDONLY), 4096),
                                 mmap(NULL, 4096, all, MAP_PRIVATE, file, 4096)};
    for (int round = 0; round < 3; ++round) {
        char code[16] = {0};
        emit(code, round % 2);
        if (round == 1) {
            pwrite(file, code, sizeof code, 4096);
        } else {
            lseek(file, 4096, SEEK_SET);
            write(file, code, sizeof code);
        }
        printf("%d %d %d,", views[0](5), views[1](5), views[2](5));
    }
}

#define SCENE(name)                                                                                                    \
    if (strcmp(arguments[1], #name) == 0)                                                                              \
    name()

int main(int count, char** given) {
    arguments = given;
    SCENE(echo);
    SCENE(eight_threads);
    SCENE(two_workers);
    SCENE(many_sleeps);
    SCENE(time_and_chance);
    SCENE(loop_then_fork);
    SCENE(kill_child);
    SCENE(leave_server);
    SCENE(exec_other);
    SCENE(write_code);
    SCENE(work_in_child);
    SCENE(crash);
    SCENE(overflow);
    SCENE(deadlock);
    SCENE(spin);
    SCENE(block);
    SCENE(odd_calls);
    SCENE(vandalize);
    SCENE(too_many_threads);
    SCENE(leave_early);
    SCENE(generate_code);
    return 0;
}
