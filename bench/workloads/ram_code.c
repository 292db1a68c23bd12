/* Cortex-M firmware that runs from RAM and writes to data GAP bytes behind its code. An emulator must watch writes
 * to a page with code in it. Build with -DROUNDS=N -Wl,--defsym=GAP=N -nostdlib -T ram_code.ld */

#include <stdint.h>

enum { SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026 };

static volatile uint32_t counters[16];

void reset(void) {
    uint32_t seed = 1;
    for (uint32_t round = 0; round < ROUNDS; ++round) {
        seed = seed * 1664525 + 1013904223;
        counters[seed >> 28] += 1;
    }
    register uint32_t operation __asm__("r0") = SYS_EXIT;
    register uint32_t reason __asm__("r1") = APPLICATION_EXIT;
    __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(reason));
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static void *const vectors[16] = {stack_top, reset};
