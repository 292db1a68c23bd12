/* Runs kernels.c or numeric.c on a Cortex-M with SysTick going. Link with --wrap=main, and define KERNEL and ROUNDS. */

#include <stdint.h>

int __real_main(int argc, char **argv);

static volatile uint32_t ticks;

void SysTick_Handler(void) {
    ++ticks;
}

int __wrap_main(void) {
    /* A millisecond of the 25 MHz of QEMU's board. */
    *(volatile uint32_t *)0xe000e014 = 25000 - 1;
    *(volatile uint32_t *)0xe000e010 = 7;
    char *arguments[] = {"kernels", KERNEL, ROUNDS, 0};
    return __real_main(3, arguments) != 0 || ticks == 0;
}
