/* Uses an STM32F4's USART1, by polling and by interrupt. */
#include "board.h"

#define SR REG(0x40011000)
#define DR REG(0x40011004)
#define BRR REG(0x40011008)
#define CR1 REG(0x4001100c)

static void put(char character) {
    while (!(SR & 0x80)) {}
    DR = character;
}

static void on_receive(void) { if (SR & 0x20) add_to_line(DR); }

int main(void) {
    REG(0x40023844) |= 1 << 4;
    BRR = 139;
    CR1 = 0x200c;
    say("status %lx\nready\n", SR & 0xa0);
    while (!(SR & 0x20)) {}
    mask_interrupts();
    install(37, on_receive);
    CR1 = 0x202c;
    const char first = DR;
    SLEEP_UNTIL(line_ended);
    say("%c then %s, status %lx\n", first, line, SR & 0xa0);
    return 0;
}
