// Firmware to debug. SysTick interrupts its loop, and with -DCRASH it then reads where there is no memory.

volatile unsigned ticks;
volatile unsigned sum;

void SysTick_Handler(void) {
    if (sum & 1) { // ticks
        ++ticks;
    }
}

static unsigned load(volatile unsigned* address) {
    return *address; // the bad load
}

int main(void) {
    *(volatile unsigned*)0xe000e014 = 997;
    *(volatile unsigned*)0xe000e010 = 7;
    for (unsigned round = 0; round < 2000; ++round) {
        sum += round % 3 == 0 ? round : 1;
        if (round % 100 == 0) {
            sum ^= 4; // now and then
        }
    }
    *(volatile unsigned*)0xe000e010 = 0;
#ifdef CRASH
    load((unsigned*)0x70000000); // calls load
#endif
    return 0;
}
