/* Uses the MPS2's UART and timers. What it prints does not depend on how long an instruction takes. */
#include "board.h"

#define UART(offset) REG(0x40004000 + (offset))
#define TIMER(offset) REG(0x40000000 + (offset))
#define DUAL(offset) REG(0x40002020 + (offset))

static volatile unsigned ticks, shots, sent;

static void put(char character) {
    while (UART(4) & 1) {}
    UART(0) = character;
}

static void on_receive(void) { UART(0xc) = 2; add_to_line(UART(0)); }
static void on_sent(void) { UART(0xc) = 1; ++sent; }
static void on_tick(void) { if (++ticks == 3) TIMER(0) = 0; TIMER(0xc) = 1; }
static void on_shot(void) { shots += DUAL(0x14); DUAL(0xc) = 1; }

int main(void) {
    UART(0x10) = 217;
    UART(8) = 3;
    say("id %lx\n", REG(0x4002fffc));

    install(8, on_tick);
    TIMER(8) = 50000;
    say("loaded %lu\n", TIMER(4));
    TIMER(0) = 9;
    SLEEP_UNTIL(ticks == 3);
    say("ticks %u flag %lu\n", ticks, TIMER(0xc));

    install(10, on_shot);
    say("control %lx\n", DUAL(8));
    DUAL(0) = 3000;
    DUAL(8) = 0xa7; /* One shot of 32 bits, divided by 16. */
    SLEEP_UNTIL(shots != 0);
    say("shots %u value %lu raw %lu\n", shots, DUAL(4), DUAL(0x10));

    install(1, on_sent);
    UART(8) = 7;
    put('!');
    SLEEP_UNTIL(sent != 0);
    UART(8) = 3;
    say(" sent %u\nready\n", sent);

    while (!(UART(4) & 2)) {}
    mask_interrupts();
    install(0, on_receive);
    UART(8) = 11;
    const char first = UART(0);
    SLEEP_UNTIL(line_ended);
    say("%c then %s, state %lu\n", first, line, UART(4));
    return 0;
}
