// What a guest shares with other processes. `guest SCENE [ARGUMENT]` runs one scene.

#define _GNU_SOURCE
#include <linux/sockios.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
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

int main(int count, char** arguments) {
    if (strcmp(arguments[1], "system") == 0) {
        return WEXITSTATUS(system(arguments[2]));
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
