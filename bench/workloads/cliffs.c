/* Guests that each strain one part of an emulator. More rounds need no more memory.   cliffs NAME ROUNDS */

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

static void require(int condition, const char *what) {
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static uint32_t syscalls(int rounds) {
    int ends[2];
    require(pipe(ends) == 0, "pipe");
    uint32_t total = 0;
    for (int round = 0; round < rounds; ++round) {
        struct stat status;
        total += write(ends[1], &round, sizeof round);
        total += read(ends[0], &status, sizeof round);
        total += fstat(ends[0], &status) == 0;
        total += getppid() >= 0;
    }
    return total;
}

/* Keeps a thousand mappings of mixed sizes and rights alive, and replaces one each round. */
static uint32_t mappings(int rounds) {
    enum { LIVE = 1000 };
    static char *regions[LIVE];
    uint32_t total = 0;
    for (int round = 0; round < rounds; ++round) {
        const int slot = round % LIVE * 7 % LIVE;
        const size_t size = (2 + slot % 15) * PAGE;
        if (regions[slot] != NULL) {
            total += regions[slot][0];
            require(munmap(regions[slot], size) == 0, "munmap");
        }
        regions[slot] = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(regions[slot] != MAP_FAILED, "mmap");
        regions[slot][0] = round % 100;
        require(mprotect(regions[slot], PAGE, PROT_READ) == 0, "mprotect");
    }
    return total;
}

enum { THREADS = 200 };
static pthread_barrier_t barrier;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint32_t shared_total;

static void *worker(void *rounds) {
    for (int round = 0; round < *(int *)rounds; ++round) {
        for (int step = 0; step < 100; ++step) {
            pthread_mutex_lock(&mutex);
            shared_total += step;
            pthread_mutex_unlock(&mutex);
        }
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static uint32_t threads(int rounds) {
    pthread_t workers[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int index = 0; index < THREADS; ++index) {
        require(pthread_create(&workers[index], NULL, worker, &rounds) == 0, "pthread_create");
    }
    for (int index = 0; index < THREADS; ++index) {
        pthread_join(workers[index], NULL);
    }
    return shared_total;
}

#define TIMES_8(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define TIMES_64(each, n)                                                                                              \
    TIMES_8(each, n##0) TIMES_8(each, n##1) TIMES_8(each, n##2) TIMES_8(each, n##3)                                    \
    TIMES_8(each, n##4) TIMES_8(each, n##5) TIMES_8(each, n##6) TIMES_8(each, n##7)
#define TIMES_512(each)                                                                                                \
    TIMES_64(each, 00) TIMES_64(each, 01) TIMES_64(each, 02) TIMES_64(each, 03)                                        \
    TIMES_64(each, 04) TIMES_64(each, 05) TIMES_64(each, 06) TIMES_64(each, 07)
#define DEFINE_STEP(n) static uint32_t step_##n(uint32_t value) { return value * 3 + n; }
#define NAME_STEP(n) step_##n,
#define CASE(n) case n: total = (total >> (n % 7 + 1)) + total * (n + 3); break;

TIMES_512(DEFINE_STEP)

/* One jump and one call, each with 512 targets in random order. */
static uint32_t indirect(int rounds) {
    static uint32_t (*const steps[])(uint32_t) = {TIMES_512(NAME_STEP)};
    uint32_t seed = 1;
    uint32_t total = 0;
    for (int round = 0; round < rounds; ++round) {
        seed = seed * 1664525 + 1013904223;
        switch (seed >> 23) {
            TIMES_512(CASE)
        }
        total = steps[(seed >> 14) % 512](total);
    }
    return total;
}

/* 4 GiB, or 1 GiB with 32-bit addresses, of which one page in sixteen is used so that small machines can run it. */
static uint32_t heap(int rounds) {
    enum { BLOCK = 1 << 20, BLOCKS = sizeof(void *) == 8 ? 4096 : 1024 };
    static unsigned char *blocks[BLOCKS];
    for (int index = 0; index < BLOCKS; ++index) {
        blocks[index] = calloc(1, BLOCK);
        require(blocks[index] != NULL, "calloc");
    }
    uint32_t total = 0;
    for (int round = 0; round < rounds; ++round) {
        for (int index = 0; index < BLOCKS; ++index) {
            for (int offset = 0; offset < BLOCK; offset += 16 * PAGE) {
                total += blocks[index][offset]++;
            }
        }
    }
    return total;
}

__attribute__((noinline)) static uint32_t descend(uint32_t depth) {
    volatile uint32_t kept = depth;
    if (depth == 0) {
        return 0;
    }
    const uint32_t below = descend(depth - 1);
    return below + kept;
}

static void *dive(void *rounds) {
    for (int round = 0; round < *(int *)rounds; ++round) {
        shared_total += descend(1000000);
    }
    return NULL;
}

/* A million frames, on a thread since the main stack is too small. */
static uint32_t recursion(int rounds) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 20);
    require(pthread_create(&thread, &attributes, dive, &rounds) == 0, "pthread_create");
    pthread_join(thread, NULL);
    return shared_total;
}

static const struct {
    const char *name;
    uint32_t (*run)(int rounds);
} cliffs[] = {
    {"syscalls", syscalls}, {"mmap", mappings}, {"threads", threads},
    {"indirect", indirect}, {"heap", heap},     {"recursion", recursion},
};

int main(int argc, char **argv) {
    for (size_t index = 0; argc == 3 && index < sizeof cliffs / sizeof *cliffs; ++index) {
        if (strcmp(argv[1], cliffs[index].name) == 0) {
            printf("%08x\n", (unsigned)cliffs[index].run(atoi(argv[2])));
            return 0;
        }
    }
    fputs("usage: cliffs NAME ROUNDS\n", stderr);
    return 2;
}
