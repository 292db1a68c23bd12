/* Prints what the NVIC, SysTick and the system control block do, to be compared with QEMU. */
#include "cortex_m.h"

#include <stdio.h>
#include <string.h>

#define MAINLINE (__ARM_ARCH >= 7)
/* Armv8-M adds bits for the security state, which depend on the board. */
#define EXC_RETURN() ((uint32_t)__builtin_return_address(0) & 0x1c)

static char order[64];
static void (*volatile inside[4])(void);
static volatile uint32_t link_register, stack_pointer, control, state, active, ticks;

static void note(char letter) {
    order[strlen(order)] = letter;
}

static void show(const char* title) {
    BARRIER();
    printf("%s: %s\n", title, order);
    memset(order, 0, sizeof order);
    memset((void*)inside, 0, sizeof inside);
}

static void pend(uint32_t irqs) {
    NVIC_ISPR = irqs;
    BARRIER();
}

static void set_priorities(uint32_t four) {
    *(volatile uint32_t*)NVIC_IPR = four;
}

#define IRQ(number)                   \
    void IRQ##number##_Handler(void) { \
        note('A' + number);           \
        link_register = EXC_RETURN(); \
        if (inside[number]) {         \
            inside[number]();         \
        }                             \
        note('a' + number);           \
    }
IRQ(0) IRQ(1) IRQ(2) IRQ(3)

void NMI_Handler(void) {
    note('N');
}

void PendSV_Handler(void) {
    note('P');
}

void SysTick_Handler(void) {
    if (++ticks == 3) {
        SYST_CSR = 0;
        ICSR = ICSR_PENDSTSET >> 1;
    }
}

void SVC_Handler(void) {
    link_register = EXC_RETURN();
    control = GET(control);
    stack_pointer = GET(psp);
    note('S');
    ICSR = ICSR_PENDSVSET;
    BARRIER();
    note('s');
    SET(control, 0);
}

static void pend_0(void) {
    pend(1);
}

static void pend_1(void) {
    pend(2);
}

static void look_around(void) {
    state = ICSR;
    active = NVIC_IABR;
    control = GET(ipsr);
}

static void moved_handler(void) {
    note('M');
}

static void priorities(void) {
    NVIC_ISER = 0xf;
    set_priorities(0x4080c040);
    ASM("cpsid i");
    pend(0xf);
    printf("pending %lx, state %lx\n", NVIC_ISPR, ICSR & 0x5ff1ff);
    note('-');
    ASM("cpsie i; isb");
    show("tail-chaining by priority, then number");

    inside[1] = pend_0;
    inside[0] = look_around;
    pend(2);
    show("nesting");
    printf("nested: return %lx, state %lx, active %lx, ipsr %lu\n", link_register, state, active, control);

    inside[0] = pend_1;
    pend(1);
    show("no nesting of the less urgent");

    NVIC_ICER = 1;
    pend(1);
    note('-');
    NVIC_ISER = 1;
    show("disabled");

    ASM("cpsid i");
    pend(3);
    NVIC_ICPR = 1;
    ICSR = ICSR_NMIPENDSET;
    BARRIER();
    note('-');
    ASM("cpsie i; isb");
    show("cleared, and NMI");
}

#if MAINLINE
static void set_faultmask(void) {
    ASM("cpsid f");
}

static void masks(void) {
    SET(basepri, 0x80);
    pend(0xf);
    note('-');
    SET(basepri, 0xc0);
    note('-');
    SET(basepri, 0);
    show("basepri");

    ASM("cpsid f");
    STIR = 3;
    BARRIER();
    note('-');
    inside[3] = set_faultmask;
    ASM("cpsie f; isb");
    show("faultmask");
    printf("faultmask after a return: %lu\n", GET(faultmask));

    AIRCR = 7 << 8;
    AIRCR = AIRCR_KEY | 6 << 8;
    printf("aircr %lx\n", AIRCR);
    inside[1] = pend_0;
    pend(2);
    show("another group");
    set_priorities(0x4080c080);
    inside[1] = pend_0;
    pend(2);
    show("the same group");
    AIRCR = AIRCR_KEY;
    NVIC_IPR[5] = 0xa0;
    printf("priorities %lx\n", ((volatile uint32_t*)NVIC_IPR)[1]);
}
#endif

static uint64_t process_stack[64];

/* Calls the supervisor from a stack that needs padding, and returns where that stack is afterwards. */
__attribute__((naked)) static uint32_t call_on_process_stack(void* top, uint32_t new_control) {
    __asm__("msr psp, r0; msr control, r1; isb; svc 0; mov r0, sp; movs r1, #0; msr control, r1; isb; bx lr");
}

static void stacks(void) {
    SHPR3 = 0x00c00000;
    char* top = (char*)&process_stack[60] + 4;
    const uint32_t after = call_on_process_stack(top, MAINLINE ? 3 : 2);
    const uint32_t* frame = (uint32_t*)stack_pointer;
    printf("process stack: return %lx, control %lx, frame at -%d, padded %lu, moved by %d\n", link_register,
           control & 3, top - (char*)frame, frame[7] >> 9 & 1, top - (char*)after);
    show("svc, then pendsv");
}

#ifdef __ARM_FP
static void spoil_floats(void) {
    __asm__ volatile("vmov.f32 s0, #2.0; vmov.f32 s15, #2.0; vmsr fpscr, %0" : : "r"(0) : "s0", "s15");
}

static void floats(void) {
    uint32_t first, last, status;
    inside[0] = spoil_floats;
    __asm__ volatile("vmov.f32 s0, #1.0; vmov.f32 s15, #-1.0; vmsr fpscr, %4; str %5, [%3]; dsb; isb;"
                     "vmov %0, s0; vmov %1, s15; vmrs %2, fpscr"
                     : "=r"(first), "=r"(last), "=r"(status)
                     : "r"(&NVIC_ISPR), "r"(0x00c00000), "r"(1)
                     : "s0", "s15", "memory");
    printf("floats: return %lx, %lx %lx %lx\n", link_register, first, last, status);
    show("floats");
}
#endif

static void timer(void) {
    start_systick(50000);
    ASM("cpsid i");
    while (ticks < 3) {
        ASM("wfi; cpsie i; isb; cpsid i");
    }
    ASM("cpsie i");
    printf("woken %lu times\n", ticks);

    SYST_CVR = 0;
    SYST_CSR = 5;
    while (!(SYST_CSR & 1 << 16)) {
    }
    SYST_CSR = 4;
    (void)SYST_CSR;
    printf("polled: csr %lx, reload %lu, ticks %lu\n", SYST_CSR, SYST_RVR, ticks);
}

static void vectors(void) {
    static void (*table[128])(void) __attribute__((aligned(512)));
    const uint32_t before = VTOR;
    table[16] = moved_handler;
    VTOR = (uint32_t)table;
    pend(1);
    VTOR = before;
    pend(1);
    show("vtor");
}

int main(void) {
    static volatile uint32_t marker __attribute__((section(".noinit")));
    if (marker == 0x600d) {
        printf("after the reset: enabled %lx, primask %lu, ipsr %lu, ticks %lu\n", NVIC_ISER, GET(primask), GET(ipsr), ticks);
        return 0;
    }
#if MAINLINE
    printf("part %lx, ccr %lx\n", CPUID >> 4 & 0xfff, CCR & 0x21f);
#endif
    priorities();
#if MAINLINE
    masks();
#endif
    stacks();
#ifdef __ARM_FP
    floats();
#endif
    timer();
    vectors();
#if defined __ARM_ARCH_7M__ || (defined __ARM_ARCH_7EM__ && __ARM_FP == 4)
    static volatile uint32_t word = 0x100;
    volatile uint32_t* bits = (uint32_t*)(0x22000000 + ((uint32_t)&word - 0x20000000) * 32);
    bits[31] = 1;
    bits[3] = 0xff;
    bits[8] = 2;
    printf("bit-band: %lx %lu %lu\n", word, bits[3], bits[4]);
#endif
    marker = 0x600d;
    ASM("cpsid i");
    AIRCR = AIRCR_KEY | 4;
    for (;;) {
    }
}
