/* What the guests for the built-in boards share. Each defines `put` for its UART, and prints everything through it. */
#include "cortex_m.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void put(char character);

static void say(const char* format, ...) {
    char text[128];
    va_list values;
    va_start(values, format);
    vsniprintf(text, sizeof text, format, values);
    va_end(values);
    for (const char* next = text; *next; ++next) put(*next);
}

/* Enables an interrupt, with a vector table in RAM that is long enough for it. */
static void install(unsigned irq, void (*handler)(void)) {
    static void (*table[128])(void) __attribute__((aligned(512)));
    table[16 + irq] = handler;
    VTOR = (uint32_t)table;
    (&NVIC_ISER)[irq / 32] = 1u << irq % 32;
}

#define SLEEP_UNTIL(condition) \
    for (mask_interrupts(); !(condition) || (unmask_interrupts(), 0); unmask_interrupts(), mask_interrupts()) ASM("wfi")
static inline void mask_interrupts(void) { ASM("cpsid i"); }
static inline void unmask_interrupts(void) { ASM("cpsie i; isb"); }

/* A line that an interrupt handler receives. */
static char line[64];
static volatile unsigned line_length, line_ended;

static void add_to_line(char character) {
    if (character == '\n') line_ended = 1; else line[line_length++] = character;
}
