/* Firmware that does a little of everything in a few hundred instructions, and needs no library. */

#define REGISTER(address) (*(volatile unsigned*)(address))

volatile unsigned ticks, sink = 1;

static inline long semihost(long operation, const void* parameter) {
#ifdef __aarch64__
    register long result __asm__("x0") = operation;
    register const void* block __asm__("x1") = parameter;
    __asm__ volatile("hlt 0xf000" : "+r"(result) : "r"(block) : "memory");
#else
    register long result __asm__("r0") = operation;
    register const void* block __asm__("r1") = parameter;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
#endif
    return result;
}

__attribute__((noinline)) unsigned choose(unsigned key) {
    switch (key) {
    case 0: return sink + 3;
    case 1: return sink * 5;
    case 2: return sink ^ ticks;
    case 3: return choose(key - 2) + choose(key - 1);
    case 4: return sink >> 1;
    case 5: return ticks - 9;
    default: return key > 9 ? sink : 0;
    }
}

int discarded(int value) { return value + sink; }

void SysTick_Handler(void) { ++ticks; }

void Default_Handler(void) {
    for (;;) {
    }
}

__attribute__((noinline)) int main(void) {
#ifndef __aarch64__
    REGISTER(0xe000e100) = 1; /* The first interrupt, then SysTick's reload value and control. */
    REGISTER(0xe000e014) = 50;
    REGISTER(0xe000e010) = 7;
    REGISTER(0x40023800) = 1 << 16;
    REGISTER(0x40004404) = REGISTER(0x40023800) + REGISTER(0x40004400);
    __asm__ volatile("wfi");
#endif
    for (unsigned key = 0; key < 7; ++key) {
        sink += choose(key);
    }
    return 0;
}

void start(void) {
    const long status[] = {0x20026, main()};
    semihost(0x04, "done\n");
    semihost(0x20, status);
}

#ifndef __aarch64__
__attribute__((section(".isr_vector"))) const void* const vectors[] = {
    (void*)0x20001000, start, [2 ... 14] = Default_Handler, SysTick_Handler, SysTick_Handler};
#endif
