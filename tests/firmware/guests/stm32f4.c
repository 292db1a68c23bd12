/* Uses the parts of an STM32F4 that QEMU lacks: clocks, a compare timer, DMA and flash programming. */
#include "board.h"

#define RCC(offset) REG(0x40023800 + (offset))
#define USART(offset) REG(0x40004400 + (offset))
#define TIM3(offset) REG(0x40000400 + (offset))
#define FLASH(offset) REG(0x40023c00 + (offset))
#define DMA1(offset) REG(0x40026000 + (offset))
#define STREAM(number, offset) DMA1(0x10 + 0x18 * (number) + (offset))

static volatile unsigned matches, match_time, sent;

static void put(char character) {
    while (!(USART(0) & 0x80)) {}
    USART(4) = character;
}

static void on_match(void) { match_time = DWT_CYCCNT; TIM3(0x10) = ~2; ++matches; }
static void on_sent(void) { sent = DMA1(4) >> 16 & 0x3f; DMA1(0xc) = 0x3f << 16; }

static void clocks(void) {
    RCC(0) |= 1 << 16 | 1 << 24;
    RCC(8) = 5 << 10 | 2; /* APB1 at a quarter, so its timers at a half. */
    USART(8) = 365;
    USART(0xc) = 0x2008;
    put('?'); /* Its clock is off. */
    RCC(0x40) |= 1 << 17 | 1 << 1;
    say("cr %lx sws %lu id %lx size %u\n", RCC(0), RCC(8) >> 2 & 3, REG(0xe0042000) & 0xfff, *(uint16_t*)0x1fff7a22);
}

static void timer(void) {
    install(29, on_match);
    DWT_CTRL |= 1;
    TIM3(0x28) = 83;
    TIM3(0x2c) = 999;
    TIM3(0x34) = 250;
    TIM3(0x14) = 1;
    TIM3(0x10) = 0;
    TIM3(0xc) = 2;
    DWT_CYCCNT = 0;
    TIM3(0) = 1;
    SLEEP_UNTIL(matches == 3);
    const uint32_t count = TIM3(0x24);
    TIM3(0) = 0;
    say("third match after %u us at %lu, update %lu\n", match_time / 168, count, TIM3(0x10) & 1);
}

static void dma(void) {
    static const char text[] = "by DMA\n";
    static char received[4];
    RCC(0x30) |= 1 << 21;
    install(17, on_sent);
    STREAM(6, 4) = strlen(text);
    STREAM(6, 8) = (uint32_t)&USART(4);
    STREAM(6, 12) = (uint32_t)text;
    STREAM(6, 0) = 4 << 25 | 1 << 10 | 1 << 6 | 1 << 4 | 1;
    USART(0x14) = 0xc0;
    SLEEP_UNTIL(sent != 0);
    while (!(USART(0) & 0x40)) {}
    STREAM(5, 4) = 3;
    STREAM(5, 8) = (uint32_t)&USART(4);
    STREAM(5, 12) = (uint32_t)received;
    STREAM(5, 0) = 4 << 25 | 1 << 10 | 1;
    USART(0xc) |= 4;
    while (!(DMA1(4) & 1 << 11)) {}
    say("flags %x left %lu enabled %lu received %s\n", sent, STREAM(6, 4), STREAM(6, 0) & 1, received);
}

static void flash(void) {
    volatile uint32_t* const word = (uint32_t*)0x080e0000;
    FLASH(0x10) = 1;
    say("erased %lx locked %lx\n", *word, FLASH(0x10));
    FLASH(4) = 0x45670123;
    FLASH(4) = 0xcdef89ab;
    FLASH(0x10) = 2 << 8 | 1;
    *word = 0x1234ffff;
    *word = 0xff00f00f;
    word[-1] = 7;
    word[1] = 0x4770202a; /* movs r0, #42; bx lr */
    int (*const code)(void) = (int (*)(void))0x080e0005;
    BARRIER();
    const int first = code();
    word[1] = 0x47702022;
    BARRIER();
    say("programmed %lx code %d %d\n", *word, first, code());
    FLASH(0x10) = 11 << 3 | 2;
    FLASH(0x10) |= 1 << 16;
    say("sector %lx below %lx\n", *word, word[-1]);
    FLASH(0x10) = 1u << 31;
    *word = 0; /* locked */
}

int main(void) {
    clocks();
    timer();
    dma();
    VTOR = 0x08000000;
    flash();
    return 0;
}
