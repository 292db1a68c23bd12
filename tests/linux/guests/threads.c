#include "check.h"

#include <semaphore.h>
#include <sys/file.h>

static __thread int own = 5;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile int turn;
static int ends[2];

static void* add_to_own(void* amount) {
    volatile double half = 0.5;
    double sum = 0;
    for (int round = 0; round < 30000; ++round) {
        own += (intptr_t)amount;
        sum += half * (intptr_t)amount;
    }
    CHECK(sum == 15000.0 * (intptr_t)amount);
    return (void*)(intptr_t)own;
}

CASE(each_has_its_own_variables_and_registers) {
    pthread_t first = start(add_to_own, (void*)1);
    pthread_t second = start(add_to_own, (void*)2);
    CHECK(join(first) == (void*)30005 && join(second) == (void*)60005 && own == 5);
}

static void* take_turns(void* place) {
    pthread_mutex_lock(&mutex);
    for (int round = 0; round < 20; ++round) {
        while (turn % 4 != (intptr_t)place) {
            pthread_cond_wait(&changed, &mutex);
        }
        ++turn;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

CASE(wait_on_conditions) {
    pthread_t threads[4];
    turn = 0;
    for (intptr_t index = 0; index < 4; ++index) {
        threads[index] = start(take_turns, (void*)(3 - index));
    }
    for (int index = 0; index < 4; ++index) {
        join(threads[index]);
    }
    CHECK(turn == 80);
    const long long end = now_on(CLOCK_REALTIME) + 3000000;
    const struct timespec deadline = {end / 1000000000, end % 1000000000};
    pthread_mutex_lock(&mutex);
    CHECK(pthread_cond_timedwait(&changed, &mutex, &deadline) == ETIMEDOUT && now_on(CLOCK_REALTIME) >= end);
    pthread_mutex_unlock(&mutex);
}

static void* answer_spin(void* unused) {
    while (turn != 1) {
    }
    turn = 2;
    return NULL;
}

CASE(a_spin_wait_ends) {
    turn = 0;
    pthread_t thread = start(answer_spin, NULL);
    turn = 1;
    while (turn != 2) {
    }
    join(thread);
}

static void* count_bytes(void* name) {
    static char buffer[5000];
    int source = name != NULL ? open(name, O_RDONLY) : ends[0];
    intptr_t total = 0;
    for (ssize_t count; (count = read(source, buffer, sizeof buffer)) > 0;) {
        total += count;
    }
    close(source);
    return (void*)total;
}

CASE(one_that_blocks_lets_the_others_run) {
    static char much[300000];
    CHECK(pipe(ends) == 0);
    pthread_t reader = start(count_bytes, NULL);
    sleep_for(1);
    CHECK(write(ends[1], much, sizeof much) == sizeof much && close(ends[1]) == 0);
    CHECK(join(reader) == (void*)sizeof much);

    CHECK(mkfifo("fifo", 0600) == 0);
    reader = start(count_bytes, "fifo");
    int sink = open("fifo", O_WRONLY);
    CHECK(write(sink, much, 7) == 7 && close(sink) == 0 && join(reader) == (void*)7 && unlink("fifo") == 0);
}

static void* lock_file(void* unused) {
    int file = open("lock", O_RDONLY);
    CHECK(flock(file, LOCK_EX) == 0 && turn == 1);
    close(file);
    return NULL;
}

CASE(one_waits_for_a_file_lock) {
    int file = file_with("lock", "");
    turn = 0;
    CHECK(flock(file, LOCK_EX) == 0);
    pthread_t thread = start(lock_file, NULL);
    sleep_for(2);
    turn = 1;
    close(file);
    join(thread);
}

static void note_cleanup(void* unused) {
    turn = 9;
}

static void* read_for_ever(void* unused) {
    char letter;
    pthread_cleanup_push(note_cleanup, NULL);
    read(ends[0], &letter, 1);
    pthread_cleanup_pop(0);
    return NULL;
}

static void* spin_for_ever(void* unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (turn = 1;;) {
    }
}

CASE(are_cancelled) {
    CHECK(pipe(ends) == 0);
    pthread_t thread = start(read_for_ever, NULL);
    sleep_for(2);
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED && turn == 9);
    thread = start(spin_for_ever, NULL);
    while (turn != 1) {
    }
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    close(ends[0]), close(ends[1]);
}

static void* lock_and_end(void* held) {
    CHECK(pthread_mutex_lock(held) == 0);
    return NULL;
}

static void* count_under_lock(void* lock) {
    for (int round = 0; round < 50; ++round) {
        CHECK(pthread_mutex_lock(lock) == 0);
        int before = turn;
        sched_yield();
        turn = before + 1;
        CHECK(pthread_mutex_unlock(lock) == 0);
    }
    return NULL;
}

CASE(use_robust_and_priority_inheriting_mutexes) {
    static pthread_mutex_t robust, inheriting;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0);
    CHECK(pthread_mutex_init(&robust, &attributes) == 0);
    join(start(lock_and_end, &robust));
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);

    pthread_mutexattr_init(&attributes);
    CHECK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
    CHECK(pthread_mutex_init(&inheriting, &attributes) == 0);
    turn = 0;
    pthread_t first = start(count_under_lock, &inheriting);
    pthread_t second = start(count_under_lock, &inheriting);
    count_under_lock(&inheriting);
    join(first), join(second);
    CHECK(turn == 150);
}

static void* meet(void* barrier) {
    return (void*)(intptr_t)(pthread_barrier_wait(barrier) == PTHREAD_BARRIER_SERIAL_THREAD);
}

CASE(hundreds_meet) {
    enum { count = 300 };
    static pthread_t threads[count];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, count);
    for (int index = 0; index < count; ++index) {
        threads[index] = start(meet, &barrier);
    }
    intptr_t chosen = 0;
    for (int index = 0; index < count; ++index) {
        chosen += (intptr_t)join(threads[index]);
    }
    CHECK(chosen == 1);
}

static void* outlive(void* unused) {
    sleep_for(5);
    exit(6);
}

CASE(outlive_the_first) {
    pid_t child = fork();
    if (child == 0) {
        start(outlive, NULL);
        pthread_exit(NULL);
    }
    CHECK(outcome_of(child) == 6);
}

CASE(know_their_stack) {
    pthread_attr_t attributes;
    char* base;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, (void**)&base, &size) == 0);
    CHECK(base < (char*)&size && (char*)&size < base + size);
}

static void* tell_name(void* name) {
    pthread_mutex_lock(&mutex);
    CHECK(pthread_getname_np(pthread_self(), name, 16) == 0);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

CASE(are_named_by_others) {
    char name[16];
    pthread_mutex_lock(&mutex);
    pthread_t thread = start(tell_name, name);
    CHECK(pthread_setname_np(thread, "worker") == 0 && pthread_getname_np(thread, name, sizeof name) == 0);
    CHECK(strcmp(name, "worker") == 0);
    name[0] = 0;
    pthread_mutex_unlock(&mutex);
    CHECK(join(thread) == NULL && strcmp(name, "worker") == 0);
}
