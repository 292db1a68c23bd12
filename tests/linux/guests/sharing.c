// What a guest shares with other processes. `guest SCENE [ARGUMENT]` runs one scene.

#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/sockios.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

/// The child reads a timer that its parent set before exiting.
static int inherit_timer(void) {
    uint64_t expiries = 0;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, 200000000}}, NULL);
    if (fork() == 0) {
        read(timer, &expiries, sizeof expiries);
        printf("%d expiry\n", (int)expiries);
    }
    return 0;
}

static int count_waiters(void) {
    int semaphore = semget(IPC_PRIVATE, 1, 0600);
    printf("%d alone\n", semctl(semaphore, 0, GETNCNT));
    fflush(stdout);
    if (fork() == 0) {
        semctl(semaphore, 0, GETNCNT);
        return 0;
    }
    int status;
    wait(&status);
    semctl(semaphore, 0, IPC_RMID);
    return WEXITSTATUS(status);
}

/// Two processes add to the same counters at the same time. Each prints the totals once both have finished.
static int add_to_file(const char* path) {
    enum { rounds = 300000 };
    struct {
        int started, finished, by_add, by_swap;
        long long wide;
    }* shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    __sync_fetch_and_add(&shared->started, 1);
    while (__atomic_load_n(&shared->started, __ATOMIC_SEQ_CST) < 2) {
    }
    for (int round = 0; round < rounds; ++round) {
        __sync_fetch_and_add(&shared->by_add, 1);
        __sync_fetch_and_add(&shared->wide, 1);
        for (int old = 0; !__atomic_compare_exchange_n(&shared->by_swap, &old, old + 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);) {
        }
    }
#ifdef __x86_64__
    int* unaligned = (int*)((char*)shared + 129);
    if (__sync_add_and_fetch(unaligned, 0) != 0) {
        return 1;
    }
#endif
    __sync_fetch_and_add(&shared->finished, 1);
    while (__atomic_load_n(&shared->finished, __ATOMIC_SEQ_CST) < 2) {
    }
    printf("%d %d %lld\n", shared->by_add, shared->by_swap, shared->wide);
    return 0;
}

int main(int count, char** arguments) {
    if (strcmp(arguments[1], "system") == 0) {
        return WEXITSTATUS(system(arguments[2]));
    }
    if (strcmp(arguments[1], "add") == 0) {
        return add_to_file(arguments[2]);
    }
    if (strcmp(arguments[1], "leaf") == 0) {
        puts("foreign"); // the foreign child
        return 3;
    }
    if (strcmp(arguments[1], "ioctl") == 0) {
        char request[64] = "lo";
        return ioctl(socket(AF_UNIX, SOCK_DGRAM, 0), SIOCGIFMAP, request);
    }
    return strcmp(arguments[1], "timer") == 0 ? inherit_timer() : count_waiters();
}
