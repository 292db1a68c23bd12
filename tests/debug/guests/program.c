// A Linux program to debug. With an argument it crashes in a thread, spins, or execs itself.

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int total;
volatile int contended;
int limit = 5;

double add(int amount, double scale) {
    total += amount; // adds
    return total * scale; // scales
}

static void* race(void* unused) {
    for (int round = 0; round < 30000; ++round) {
        // How often this branch is taken depends on exactly where each time slice ends.
        if (++contended % 7 == round % 3) {
            contended += round & 1;
        }
        if (round % 3000 == 0) {
            contended ^= 1; // now and then
        }
    }
    return NULL;
}

static void* crash(void* pointer) {
    prctl(PR_SET_NAME, "crasher");
    double half = add(21, 0.5);
    *(volatile int*)pointer = half; // the bad store
    return NULL;
}

int main(int count, char** arguments) {
    const char* scene = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (strcmp(scene, "crash") == 0) {
        pthread_create(&thread, NULL, crash, (void*)16);
        pthread_join(thread, NULL); // joins
    } else if (strcmp(scene, "race") == 0) {
        pthread_create(&thread, NULL, race, NULL);
        race(NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(scene, "exec") == 0) {
        if (fork() == 0) {
            _exit(add(1, 1));
        }
        wait(NULL);
        execl(arguments[0], arguments[0], NULL);
    } else if (strcmp(scene, "spin") == 0) {
        while (limit != 0) { // spins
        }
    }
    for (int index = 1; index <= limit; ++index) {
        add(index, 1.5); // calls
    }
    printf("total %d\n", total);
    return total;
}
