/* Commits each fault in turn, and prints what its handler is told, to be compared with QEMU. */
#include "cortex_m.h"

#include <stdio.h>

#define NOWHERE 0x70000000

static volatile uint32_t exception, status, hard_status, address, place;

__attribute__((used)) static void record(uint32_t* frame) {
    exception = GET(ipsr);
    status = CFSR;
    hard_status = HFSR;
    address = status & 1 << 15 ? BFAR : 0;
    place = frame[6];
    CFSR = status;
    HFSR = hard_status;
    frame[6] = frame[4] & ~1; /* Go on at the address in r12, in Thumb state. */
    frame[7] = (frame[7] & 0x200) | 1 << 24;
}

__attribute__((naked)) void HardFault_Handler(void) {
    __asm__("mov r0, sp; b record");
}
void MemManage_Handler(void) __attribute__((alias("HardFault_Handler")));
void BusFault_Handler(void) __attribute__((alias("HardFault_Handler")));
void UsageFault_Handler(void) __attribute__((alias("HardFault_Handler")));

#define TRY(code, value)                                                                                  \
    do {                                                                                                  \
        exception = status = hard_status = address = place = 0;                                           \
        __asm__ volatile("mov r0, %0; movs r1, #8; adr r12, 1f; " code "; .align 2; 1: cpsie i"           \
                         :                                                                                \
                         : "r"(value)                                                                     \
                         : "r0", "r1", "r2", "r3", "r12", "cc", "memory");                                \
        printf("%s: exception %lu, cfsr %lx, hfsr %lx, bfar %lx, pc %lx\n", code, exception, status, hard_status, \
               address, place);                                                                           \
    } while (0)

static void commit_faults(void) {
    TRY("udf #1", 0);
    TRY("ldr r2, [r0, #20]", NOWHERE);
    TRY("strb r2, [r0, #3]", NOWHERE);
    TRY("ldrh r2, [r0, r1]", NOWHERE);
    TRY("str r2, [r0, #0x234]", NOWHERE);
    TRY("ldr r2, [r0, #-12]", NOWHERE + 0x100);
    TRY("ldr r2, [r0], #4", NOWHERE + 0x40);
    TRY("ldr r2, [r0, r1, lsl #2]", NOWHERE);
    TRY("ldrd r2, r3, [r0, #16]", NOWHERE);
    TRY("ldm r0!, {r2, r3}", NOWHERE + 8);
    TRY("stmdb r0, {r1, r2, r3}", NOWHERE + 0x80);
    TRY("cmp r1, #8; itt eq; ldreq r2, [r0, #4]; moveq r3, #1", NOWHERE);
    TRY("bx r0", NOWHERE + 1);
    TRY("bx r0", 0x40000001);
    TRY("bx r0", (uint32_t)record & ~1);
    TRY("ldrex r2, [r0]", 0x20000001);
    TRY("udiv r2, r1, r0", 0);
    TRY("sdiv r2, r1, r0", 2);
    TRY("cmp r1, #8; it ne; sdivne r2, r1, r0", 0);
    TRY("cmp r1, #8; it eq; sdiveq r2, r1, r0", 0);
    TRY("cpsid i; udf #2", 0);
    TRY("cpsid i; svc #0", 0);
}

int main(void) {
    commit_faults();
    SHCSR = 7 << 16;
    CCR |= 1 << 4;
    BARRIER();
    commit_faults();
    return 0;
}
