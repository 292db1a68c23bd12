/* Uses the UART, timer and flash controller that the nRF51, which QEMU has, shares with the nRF52. */
#include "board.h"

#define UART(offset) REG(0x40002000 + (offset))
#define TIMER(offset) REG(0x40008000 + (offset))
#define NVMC(offset) REG(0x4001e000 + (offset))

static void put(char character) {
    UART(0x11c) = 0;
    UART(0x51c) = character;
    while (!UART(0x11c)) {}
}

void IRQ2_Handler(void) {
    UART(0x108) = 0;
    add_to_line(UART(0x518));
}

int main(void) {
    REG(0x40000000) = 1;
    while (!REG(0x40000100)) {}
    UART(0x524) = 0x01d7e000;
    UART(0x500) = 4;
    UART(0x008) = 1;
    UART(0x000) = 1;

    TIMER(0x508) = 3;
    TIMER(0x540) = 2000;
    TIMER(0x544) = 60000000;
    TIMER(0x000) = 1;
    while (!TIMER(0x140)) {}
    TIMER(0x048) = 1;
    TIMER(0x004) = 1;
    say("compared %lu %lu, captured %d\n", TIMER(0x140), TIMER(0x144), TIMER(0x548) >= 2000);
    TIMER(0x00c) = 1;
    TIMER(0x504) = 1;
    TIMER(0x000) = 1;
    for (int count = 0; count < 5; ++count) TIMER(0x008) = 1;
    TIMER(0x048) = 1;
    say("counted %lu\n", TIMER(0x548));

    volatile uint32_t* const word = (uint32_t*)0x30000;
    NVMC(0x504) = 2;
    NVMC(0x508) = (uint32_t)word;
    NVMC(0x504) = 1;
    const uint32_t erased = *word;
    *word = 0x1234ffff;
    *word = 0xff00f00f;
    say("flash %lx %lx ready %lu\n", erased, *word, NVMC(0x400));

    NVIC_ISER = 1 << 2;
    UART(0x304) = 4;
    say("ready to receive\n");
    SLEEP_UNTIL(line_ended);
    say("%s\n", line);
    return 0;
}
