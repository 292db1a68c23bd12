/* Tries instructions on a Cortex-M with an FPU. */
#include "trials.h"

#include <stdlib.h>

#define CFSR (*(volatile uint32_t*)0xe000ed28)

struct State {
    uint32_t vectors[32];
    uint32_t apsr, fpscr, vpr;
    uint32_t general[14]; /* R0 to R12, and LR. */
};

static uint32_t code[MostTrials];
static uint32_t data[DataWords] __attribute__((aligned(16)));
static volatile uint32_t fault;

#ifdef __ARM_FEATURE_MVE
#define WRITE_VPR "vmsr vpr, r4\n"
#define READ_VPR "vmrs r4, vpr\n bic r4, #0xff000000\n" /* QEMU keeps the reserved bits. */
#else
#define WRITE_VPR ""
#define READ_VPR "movs r4, #0\n"
#endif

/* Runs the code, which ends in `ldr pc, [sp]`, from the state, and leaves the new state there. */
void run(struct State* state, uintptr_t start);
void finish(void);
__asm__(".thumb_func\n run: push {r0, r4-r11, lr}\n vpush {s16-s31}\n adr r2, finish\n orr r2, #1\n push {r1, r2}\n"
        "vldm r0!, {s0-s31}\n ldm r0!, {r2-r4}\n msr apsr_nzcvqg, r2\n vmsr fpscr, r3\n" WRITE_VPR
        "ldm r0, {r0-r12, lr}\n pop {pc}\n"
        ".balign 4\n .thumb_func\n finish: push {r0-r12, lr}\n mrs r2, apsr\n vmrs r3, fpscr\n" READ_VPR
        "ldr r0, [sp, #124]\n vstm r0!, {s0-s31}\n stm r0!, {r2-r4}\n"
        "pop {r1-r7}\n stm r0!, {r1-r7}\n pop {r1-r7}\n stm r0!, {r1-r7}\n"
        "mov r3, #0x40000\n vmsr fpscr, r3\n movs r4, #0\n" WRITE_VPR
        "add sp, #4\n vpop {s16-s31}\n pop {r0, r4-r11, pc}\n");

void abandon_trial(uint32_t* frame) {
    CFSR = fault = CFSR;
    frame[6] = (uintptr_t)finish & ~1;
    frame[7] = (frame[7] & ~0x0600fc00) | 1 << 24; /* In Thumb state, outside any IT block */
}

__attribute__((naked)) void HardFault_Handler(void) {
    __asm__("mov r0, sp\n b abandon_trial");
}

static void fill(struct State* state, uint32_t style) {
    const uint32_t base = (uintptr_t)data + 1024;
    for (unsigned index = 0; index < 8; ++index) {
        fill_vector(state->vectors + 4 * index, 4, style, base, 8); /* QEMU does not check Helium's alignment. */
    }
    for (unsigned index = 0; index < 14; ++index) {
        state->general[index] = style == Arithmetic ? any_value(next()) : base + (next() & 0x7f8);
    }
    state->apsr = next() & 0xf80f0000;
    state->fpscr = (next() & (next() % 2 ? 0xffc8009f : 0xf0000000)) | 4 << 16;
    state->vpr = 0;
#ifdef __ARM_FEATURE_MVE
    if (next() % 4 == 0) { /* The end of a tail-predicated loop */
        state->fpscr ^= (4 | next() % 4) << 16;
        state->general[13] = next() % 18;
    }
    const uint32_t block = next() % 2 ? 0x11 * (next() % 16) : 0;
    const uint32_t predicate = next() % 2 ? (next() & 0x1111) * 15 : next() & 0xffff;
    state->vpr = block << 16 | predicate;
#else
    state->fpscr &= 0xf7c0009f;
#endif
}

int main(void) {
    static struct Trial trials[MostTrials / 2];
    static char buffer[1 << 14];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    const size_t count = fread(trials, sizeof *trials, MostTrials / 2, fopen("trials", "rb"));
    for (size_t index = 0; index < count; ++index) {
        code[2 * index] = trials[index].instruction;
        code[2 * index + 1] = 0xf000f8dd; /* ldr.w pc, [sp] */
    }
    print_and_reset_data(data);
    for (size_t index = 0; index < count; ++index) {
        struct State before;
        seed = index;
        fill(&before, trials[index].style);
        struct State after = before;
        fault = 0;
        run(&after, (uintptr_t)(code + 2 * index) | 1);
        if (fault != 0) {
            print_hex(fault);
            putchar_unlocked('#');
        } else {
            putchar_unlocked('5');
            print_changes('r', before.general, after.general, 14);
            print_changes('s', &before.apsr, &after.apsr, 3);
            print_changes('v', before.vectors, after.vectors, 32);
        }
        if (trials[index].style != Arithmetic) {
            print_and_reset_data(data);
        }
        putchar_unlocked('\n');
    }
    return 0;
}
