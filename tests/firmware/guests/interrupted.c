/* Work with calls, recursion, IT blocks, flags and floating point, under an interrupt that spoils what it may. */
#include "cortex_m.h"

#include <stdio.h>

static volatile uint32_t interrupts;
static volatile float noise = 1;

void IRQ0_Handler(void) {
    noise = noise * -1.0f;
    ++interrupts;
}

__attribute__((noipa)) uint32_t work_recursively(uint32_t depth) {
    return depth < 2 ? depth : work_recursively(depth - 1) * 3 + work_recursively(depth - 2);
}

__attribute__((noipa)) uint32_t work_mix(uint32_t value, uint32_t round) {
    switch (round % 6) {
    case 0: return value > round * 977 ? value - round : value + 5;
    case 1: return value * 31;
    case 2: return (uint64_t)value * value >> 13;
    case 3: return value & 4 ? value ^ 0x55 : value << 1;
    case 4: return value + work_recursively(round % 7);
    default: return work_recursively(value % 5) ^ value;
    }
}

__attribute__((noipa)) uint32_t work(void) {
    uint32_t value = 1;
    float sum = 0;
    for (uint32_t round = 0; round < 300; ++round) {
        value = work_mix(value, round);
        sum += sum < 100 ? (float)(value % 9) : -50.5f;
    }
    return value + (uint32_t)sum;
}

int main(void) {
    NVIC_ISER = 1;
    const uint32_t result = work();
    NVIC_ICER = 1;
    printf("%lx\n", result);
    return 0;
}
