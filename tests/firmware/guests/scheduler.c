/* Two tasks that SysTick preempts, each with its own floating-point registers and rounding mode. */
#include "cortex_m.h"

#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 200000

static uint32_t stacks[2][1024] __attribute__((aligned(8)));
static uint32_t* saved[2];
static volatile int current = -1, finished[2], switches;
static volatile float sums[2];

__attribute__((noipa)) static float step_up(float sum, int round) {
    return sum + 1.0f / (float)round;
}

__attribute__((noipa)) static float step_down(float sum, int round) {
    return sum - 3.0f / (float)round;
}

__attribute__((noipa)) static void task_up(void) {
    __builtin_arm_set_fpscr(1 << 22);
    float sum = 0;
    for (int round = 1; round <= ROUNDS; ++round) {
        sum = step_up(sum, round);
    }
    sums[0] = sum;
    finished[0] = 1;
    for (;;) {
    }
}

__attribute__((noipa)) static void task_down(void) {
    __builtin_arm_set_fpscr(3 << 22);
    float sum = 0;
    for (int round = 1; round <= ROUNDS; ++round) {
        sum = step_down(sum, round);
    }
    sums[1] = sum;
    while (!finished[0]) {
    }
    SYST_CSR = 0;
    printf("%lx %lx, %s\n", *(uint32_t*)&sums[0], *(uint32_t*)&sums[1], switches > 2 ? "preempted" : "not preempted");
    exit(0);
}

__attribute__((used)) static uint32_t* switch_task(uint32_t* stack) {
    if (current >= 0) {
        saved[current] = stack;
    }
    ++switches;
    current = (current + 1) % 2;
    return saved[current];
}

__attribute__((naked)) void PendSV_Handler(void) {
    __asm__("mrs r0, psp\n"
            "tst lr, #16\n it eq\n vstmdbeq r0!, {s16-s31}\n"
            "stmdb r0!, {r4-r11, lr}\n"
            "bl switch_task\n"
            "ldmia r0!, {r4-r11, lr}\n"
            "tst lr, #16\n it eq\n vldmiaeq r0!, {s16-s31}\n"
            "msr psp, r0\n"
            "bx lr");
}

void SysTick_Handler(void) {
    ICSR = ICSR_PENDSVSET;
}

static void create(int index, void (*task)(void)) {
    uint32_t* frame = &stacks[index][1024 - 8];
    frame[6] = (uint32_t)task & ~1;
    frame[7] = 1 << 24;
    frame[-1] = 0xfffffffd;
    saved[index] = frame - 9;
}

int main(void) {
    static uint32_t discarded[64];
    create(0, task_up);
    create(1, task_down);
    SET(psp, &discarded[64]);
    SHPR3 = 0xffff0000;
    start_systick(4999);
    for (;;) {
        ASM("wfi");
    }
}
