/* Prints results that depend on the floating-point and vector state being kept, so that they can be compared with a
 * native run's. */

#define _GNU_SOURCE
#include <fenv.h>
#include <immintrin.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static char* pages;
static int faults;

/* It changes the registers that the interrupted code relies on. */
static void open_page(int signal, siginfo_t* info, void* context) {
    ++faults;
    fesetround(FE_TOWARDZERO);
    __asm__ volatile("vzeroall; fninit" : : : "memory");
    mprotect((void*)((size_t)info->si_addr & -4096), 4096, PROT_READ | PROT_WRITE);
}

/* The gather faults half-way, and must go on where it stopped. */
__attribute__((target("avx2"))) static void gather_across_a_fault(void) {
    pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int index = 0; index < 2048; ++index) {
        ((int*)pages)[index] = 3 * index;
    }
    mprotect(pages + 4096, 4096, PROT_NONE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    const __v8si found = (__v8si)_mm256_i32gather_epi32((int*)pages, _mm256_setr_epi32(1, 2, 3, 1500, 5, 6, 2000, 8), 4);
    printf("gather %d %d %d %d, %d fault, rounding %d\n", found[0], found[3], found[6], found[7], faults, fegetround());
}

__attribute__((target("avx2"))) static void save_and_restore(void) {
    static _Alignas(64) char area[16384];
    for (int compacted = 0; compacted < 2; ++compacted) {
        __v4di value = {1, 2, 3, 4};
        memset(area, 0, sizeof area);
        if (compacted && __builtin_cpu_supports("xsavec")) {
            __asm__ volatile("xsavec (%1); vzeroall; xrstor (%1)" : "+x"(value) : "r"(area), "a"(0xe7), "d"(0) : "memory");
        } else {
            __asm__ volatile("xsave (%1); vzeroall; xrstor (%1)" : "+x"(value) : "r"(area), "a"(0xe7), "d"(0) : "memory");
        }
        printf("xsave %lld %lld\n", value[0], value[3]);
    }
}

static void* sum_with_rounding(void* mode) {
    fesetround((int)(size_t)mode);
    double sum = 0;
    long double long_sum = 0;
    for (int index = 1; index < 100000; ++index) {
        sum += 1.0 / index;
        long_sum += 1.0L / index;
        if (index % 10000 == 0) {
            sched_yield();
        }
    }
    char* text;
    return asprintf(&text, "%a %La", sum, long_sum) > 0 ? text : NULL;
}

int main(void) {
    if (__builtin_cpu_supports("avx2")) {
        gather_across_a_fault();
        save_and_restore();
    }
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, sum_with_rounding, (void*)FE_UPWARD);
    pthread_create(&threads[1], NULL, sum_with_rounding, (void*)FE_DOWNWARD);
    for (int index = 0; index < 2; ++index) {
        void* text;
        pthread_join(threads[index], &text);
        printf("threads %s\n", (char*)text);
    }

    /* The exception flags are the guest's alone, although emucov's own code runs in between. */
    volatile double tiny = 1e-308, two = 2, result;
    feclearexcept(FE_ALL_EXCEPT);
    result = two * two;
    printf("exact %d\n", fetestexcept(FE_ALL_EXCEPT));
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    result = tiny / 1024;
    printf("flushed %a %d %a\n", result, fetestexcept(FE_ALL_EXCEPT), fma(two, 1 + 0x1p-52, -two));
}
