/* Does random things to a Cortex-M's system, in Thread mode and in handlers, and prints the state after each, to be
 * compared with QEMU. Only software makes exceptions pending, always with a barrier, so timing plays no part. The run
 * is a series of episodes. Each ends in a reset, often after an exception entry or return that goes wrong. */
#include "cortex_m.h"

#define MAINLINE (__ARM_ARCH_ISA_THUMB == 2)
#define V8 (__ARM_ARCH >= 8)

/* The MPU's random regions lie in the arena, which is full of `bx lr`. The rest of RAM is always open. */
#define RAM 0x20000000u
#define ARENA 0x20001000u
#define ARENA_SIZE 0x1000u
#define RETURNS 0x47704770u
#define EPISODE REG(ARENA + ARENA_SIZE)
#define NOWHERE 0x3f000000u

#define AT(name) ((uint32_t)&name)
#define STACKING_FAULTS 0x00143838u
#define MAY_ESCALATE (negative_depth == 0 && faultmask() == 0)

typedef uint32_t Attempt(uint32_t, uint32_t);

static uint64_t process_stack[256];
static uint32_t random_state, budget, depth, negative_depth, cpacr, arena_log_size = 12;
static volatile enum { NOT_ENDING, RESET_IN_HANDLER, BAD_VALUE, BAD_XPSR, BAD_PSP } ending;
static char line[200], *cursor = line;

static uint32_t next(void) {
    random_state ^= random_state << 13;
    random_state ^= random_state >> 17;
    random_state ^= random_state << 5;
    return random_state;
}

static uint32_t below(uint32_t limit) {
    return (next() >> 16) * limit >> 16;
}

static void host(uint32_t operation, const void* parameter) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void* r1 __asm__("r1") = parameter;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void show(const char* name, uint32_t value) {
    while (*name) *cursor++ = *name++;
    *cursor++ = '=';
    for (int shift = 28; shift >= 0; shift -= 4) {
        if (value >> shift || shift == 0) *cursor++ = "0123456789abcdef"[value >> shift & 15];
    }
    *cursor++ = ' ';
}

static void end_line(void) {
    cursor[-1] = '\n';
    *cursor = 0;
    host(4, cursor = line);
}

/* Everything that can cause an exception is one of these functions. After a fault in one, it returns at once. */
#define ATTEMPT(name, code)                                                                                          \
    Attempt name;                                                                                                    \
    __asm__(".syntax unified; .pushsection .text.attempts; .thumb_func; " #name ": " code "; dsb; isb; bx lr; .popsection");
__asm__(".pushsection .text.attempts, \"ax\"; attempts_begin: .popsection");
ATTEMPT(store, "str r1, [r0]")
ATTEMPT(load, "ldr r0, [r0]")
ATTEMPT(load_two, "ldm r0!, {r2, r3}")
ATTEMPT(jump, "bx r0")
ATTEMPT(call_supervisor, "svc 0")
ATTEMPT(undefined, "udf 0")
ATTEMPT(set_primask, "msr primask, r0")
ATTEMPT(enable_interrupts, "cpsie i")
ATTEMPT(set_control, "msr control, r0")
ATTEMPT(call_on_stack, "mov sp, r0; svc 0")
ATTEMPT(round_stack_pointer, "mov r2, sp; adds r1, r2, r0; mov sp, r1; mov r0, sp; mov sp, r2; subs r0, r2")
#if MAINLINE
ATTEMPT(store_byte, "strb r1, [r0]")
ATTEMPT(load_unprivileged, "ldrt r0, [r0]")
ATTEMPT(store_unprivileged, "strt r1, [r0]")
ATTEMPT(divide, "udiv r0, r0, r1")
ATTEMPT(set_basepri, "msr basepri, r0")
ATTEMPT(raise_basepri, "msr basepri_max, r0")
ATTEMPT(set_faultmask, "msr faultmask, r0")
ATTEMPT(interrupted_exclusive, "ldrex r2, [r0]; cbz r1, 1f; svc 0; 1: strex r1, r2, [r0]; mov r0, r1")
#endif
#ifdef __ARM_FP
ATTEMPT(swap_low_registers, "vmov r1, r2, s0, s1; vmov s0, r0; vmov s15, r1; mov r0, r1")
ATTEMPT(read_s15, "vmov r0, s15")
ATTEMPT(swap_fpscr, "vmrs r1, fpscr; vmsr fpscr, r0; mov r0, r1")
ATTEMPT(clear_fp_registers, "movs r0, #0; vmov s0, r0; vmov s15, r0")
#endif
#if V8
ATTEMPT(test_target, "tt r0, r0")
ATTEMPT(test_target_unprivileged, "ttt r0, r0")
ATTEMPT(test_target_alternate, "tta r0, r0")
ATTEMPT(push_past_limit, "msr psplim, r0; push {r0-r7}; pop {r0-r7}")
#endif
__asm__(".pushsection .text.attempts; attempts_end: .popsection");
extern char attempts_begin[], attempts_end[];

__attribute__((naked)) static uint32_t with_odd_stack(uint32_t first, uint32_t second, Attempt* function) {
    __asm__("push {r4, r5, lr}; blx r2; pop {r4, r5, pc}");
}

static uint32_t attempt(const char* name, Attempt* function, uint32_t first, uint32_t second) {
    show(name, first);
    show("", second);
    end_line();
    return below(2) ? function(first, second) : with_odd_stack(first, second, function);
}
#define DO(function, first, second) attempt(#function, function, first, second)
#define SHOW(function, first, second) show("result", DO(function, first, second))

static int privileged(void) {
    return GET(ipsr) != 0 || (GET(control) & 1) == 0;
}

static uint32_t faultmask(void) {
#if MAINLINE
    return GET(faultmask);
#else
    return 0;
#endif
}

static void show_state(void) {
    show("control", GET(control));
    if (privileged()) {
        show("primask", GET(primask));
        /* QEMU gives an Armv6-M a RETTOBASE bit. */
        show("icsr", ICSR & (MAINLINE ? ~0u : ~0x800u));
        show("pending", NVIC_ISPR);
#if MAINLINE
        show("basepri", GET(basepri));
        show("faultmask", GET(faultmask));
        show("active", NVIC_IABR);
        show("shcsr", SHCSR);
#endif
#ifdef __ARM_FP
        /* QEMU gives an Armv7-M a UFRDY bit. */
        show("fpccr", FPCCR & (V8 ? ~0u : ~0x400u));
        show("fpcar", FPCAR);
#endif
    }
    end_line();
}

static void reset(void) {
    AIRCR = AIRCR_KEY | 4;
    for (;;) BARRIER();
}

/* Priorities that often tie, in their group or altogether. */
static uint32_t priorities(void) {
    return next() & 0xc1c1c1c1;
}

static void change_exceptions(void) {
    static const uint32_t icsr_bits[] = {1u << 31, 1 << 28, 1 << 28, 1 << 27, 1 << 26, 1 << 26, 1 << 25};
    switch (below(8)) {
    case 0: DO(store, AT(NVIC_ISER), below(256)); break;
    case 1: DO(store, AT(NVIC_ICER), 1 << below(8)); break;
    case 2: DO(store, AT(NVIC_ISPR), below(256) & below(256)); break;
    case 3: DO(store, AT(NVIC_ICPR), below(256)); break;
    case 4: DO(store, AT(ICSR), icsr_bits[below(7)]); break;
    case 5: DO(store, (uint32_t)NVIC_IPR + 4 * below(2), priorities()); break;
    /* QEMU keeps priorities for the reserved exception numbers. */
    case 6: DO(store, AT(SHPR2), priorities() & 0xff000000); SHOW(load, AT(SHPR2), 0); break;
    case 7: DO(store, AT(SHPR3), priorities() & 0xffff0000); SHOW(load, AT(SHPR3), 0); break;
    }
}

static void change_mode(void) {
    switch (below(MAINLINE ? 10 : 3)) {
    case 0: DO(set_primask, below(2), 0); break;
    case 1: DO(enable_interrupts, 0, 0); break;
    case 2: SHOW(round_stack_pointer, -below(8), 0); break;
#if MAINLINE
    case 3: DO(set_basepri, below(2) ? priorities() & 0xff : 0, 0); break;
    case 4: DO(raise_basepri, priorities() & 0xff, 0); break;
    /* QEMU lets NMI and HardFault handlers set it. */
    case 5: DO(set_faultmask, negative_depth == 0 && below(3) == 0, 0); break;
    case 6: if (faultmask() == 0) DO(set_control, (GET(control) & ~1) | (below(3) == 0), 0); break;
    case 7: DO(store, AT(AIRCR), AIRCR_KEY | below(8) << 8); SHOW(load, AT(AIRCR), 0); break;
    case 8: DO(store, AT(STIR), below(8)); break;
    case 9: DO(store_byte, AT(SHPR1) + below(3), priorities() & 0xff); break;
#endif
    }
}

static void change_settings(void) {
#if MAINLINE
    if (!privileged()) return;
    if (below(2)) {
        DO(store, AT(SHCSR), (SHCSR & 0xffff) | below(8) << 16);
    } else {
        /* USERSETMPEND, UNALIGN_TRP and DIV_0_TRP. QEMU gets a clear STKALIGN right only without an FPU. */
        const uint32_t bits = (CPUID >> 4 & 0xfff) == 0xc23 ? 0x21a : 0x1a;
        DO(store, AT(CCR), (CCR & ~bits) | (next() & bits));
        SHOW(load, AT(CCR), 0);
    }
#endif
}

static void commit_fault(void) {
    switch (below(MAINLINE ? 11 : 7)) {
    case 0: case 1: DO(call_supervisor, 0, 0); break;
    case 2: DO(undefined, 0, 0); break;
    case 3: DO(below(2) ? load : store, NOWHERE + 4 * below(100), 0); break;
    case 4: DO(jump, ARENA + (below(2) && MAINLINE ? 0x20000001 : 0), 0); break;
    case 5: SHOW(load_two, AT(EPISODE) + 8 + below(4), 0); break;
    /* QEMU ignores UNALIGN_TRP. */
    case 6: if (!MAINLINE) SHOW(load, AT(EPISODE) + 8 + below(4), 0); break;
#if MAINLINE
    case 7: SHOW(divide, 100, below(2)); break;
    case 8: SHOW(interrupted_exclusive, AT(EPISODE), below(2)); break;
    case 9: SHOW(load_unprivileged, AT(CPUID), 0); break;
    case 10: DO(store_unprivileged, AT(STIR), below(8)); break;
#endif
    }
}

#if MAINLINE
static void set_region(uint32_t number, uint32_t first, uint32_t second) {
    MPU_RNR = number;
    MPU_RASR = 0;
    MPU_RBAR = first;
    MPU_RASR = second;
    BARRIER();
}

static void open_code_and_data(void) {
#if V8
    set_region(0, 0 | 6, 0x7ffe0 | 1);
    set_region(1, RAM | 3, (ARENA - 32) | 1);
    set_region(2, (ARENA + ARENA_SIZE) | 3, (RAM + 0x3fe0) | 1);
#else
    set_region(0, 0, 6 << 24 | 18 << 1 | 1);
    set_region(1, RAM, 0x13 << 24 | 0x0c << 8 | 13 << 1 | 1);
    /* QEMU caches a whole page after an access in a disabled subregion, unless a higher region splits that page. */
    if (below(2)) {
        arena_log_size = 10;
        set_region(7, ARENA, 3 << 24 | 4 << 1 | 1);
    }
#endif
}

static void change_mpu(void) {
    if (!privileged()) return;
    if (below(4) == 0) {
        DO(store, AT(MPU_CTRL), below(5) ? below(8) | 1 : 0);
        return;
    }
    const uint32_t number = 3 + below(4), log_size = 5 + below(arena_log_size - 4), enable = below(5) != 0;
    const uint32_t base = ARENA + (below(1 << arena_log_size) >> log_size << log_size);
#if V8
    set_region(number, base | below(8), (base + (below(1 << log_size) & ~31)) | enable);
#else
    static const uint8_t permissions[] = {0, 1, 2, 3, 3, 5, 6, 7};
    const uint32_t subregions = arena_log_size == 10 && log_size >= 8 ? below(256) : 0;
    set_region(number, base, below(2) << 28 | permissions[below(8)] << 24 | subregions << 8 | (log_size - 1) << 1 | enable);
#endif
    MPU_RNR = below(8);
    show("rbar", REG(AT(MPU_RBAR) + 8 * below(4)));
    show("rasr", REG(AT(MPU_RASR) + 8 * below(4)));
}

static void use_arena(void) {
    for (int count = 0; count < 3; ++count) {
        const uint32_t address = ARENA + 4 * below((1 << arena_log_size) / 4 - 1);
        switch (below(V8 ? 8 : 6)) {
        case 0: DO(load, address, 0); break;
        case 1: DO(store, address, RETURNS); break;
        case 2: DO(load_unprivileged, address, 0); break;
        case 3: DO(store_unprivileged, address, RETURNS); break;
        case 4: DO(load_two, address, 0); break;
        case 5: DO(jump, address | 1, 0); break;
#if V8
        /* The top bits come from the board's IDAU. */
        case 6: show("result", DO(test_target, address, 0) << 9); end_line(); break;
        case 7: show("result", DO(test_target_unprivileged, address, 0) << 9); end_line(); break;
#endif
        }
    }
}
#endif

#if V8
static void use_sau(void) {
    const uint32_t unused = 0x28000000;
    if (privileged()) {
        SAU_RNR = below(8);
        SAU_RBAR = unused + below(1024);
        SAU_RLAR = unused + below(1024);
        SAU_CTRL = below(4) != 0;
        BARRIER();
        show("rlar", SAU_RLAR);
    }
    show("result", DO(below(2) ? test_target : test_target_alternate, unused + below(1024), 0) << 9);
}
#endif

#ifdef __ARM_FP
static void use_fpu(void) {
    const int in_thread = depth == 0 && privileged();
    if (cpacr != 0xf00000 && !MAY_ESCALATE) return;
    /* Stacking that is not lazy leaves the registers UNKNOWN. */
    const uint32_t known = depth == 0 || (FPCCR & 1 << 30) ? ~0u : 0;
    switch (below(7)) {
    case 0: case 1: show("result", DO(swap_low_registers, next(), 0) & known); break;
    case 2: show("result", DO(read_s15, 0, 0) & known); break;
    case 3: show("result", DO(swap_fpscr, next() & 0xf7c0009f, 0) & known); break;
    case 4: if (privileged()) DO(store, AT(FPDSCR), next() & 0x07c00000); break;
    case 5: if (in_thread) DO(store, AT(FPCCR), (FPCCR & 0x3ffffbff) | below(4) << 30); break;
    case 6: if (in_thread && cpacr != 0) DO(set_control, GET(control) ^ 4, 0); break;
    }
}
#endif

static void do_something(void) {
    /* An unprivileged access to a system register faults, which needs FAULTMASK clear, as it then always is. */
    switch (below(12)) {
    case 0: case 1: case 2: change_exceptions(); break;
    case 3: case 4: change_mode(); break;
    case 5: change_settings(); break;
    case 6: if (MAY_ESCALATE) commit_fault(); break;
#if MAINLINE
    case 7: change_mpu(); break;
    case 8: if (MAY_ESCALATE) use_arena(); break;
#endif
#ifdef __ARM_FP
    case 9: case 10: use_fpu(); break;
#endif
#if V8
    case 11: use_sau(); break;
#endif
    default: return;
    }
    show_state();
}

/* Makes the return from this handler fail. */
static uint32_t spoil_return(uint32_t exc_return, uint32_t* frame) {
    const int how = ending;
    ending = RESET_IN_HANDLER;
    if (how == BAD_XPSR) frame[7] |= 11;
    if (how == BAD_PSP) SET(psp, below(2) ? NOWHERE : ARENA + 8 * below(400));
    return how == BAD_VALUE ? exc_return ^ (below(2) ? 2 : 8) : exc_return;
}

__attribute__((used)) static uint32_t handle(uint32_t exc_return, uint32_t* main_frame) {
    uint32_t* frame = exc_return & 4 ? (uint32_t*)GET(psp) : main_frame;
    const uint32_t number = GET(ipsr), status = MAINLINE ? CFSR : 0;
    show("exception", number);
    show("lr", exc_return);
    /* After a return to the wrong mode, QEMU's Armv7-M pushes the frame again, on the wrong stack. */
    const int comparable = V8 || !(status & 1 << 18);
    if (comparable) show("frame", (uint32_t)frame);
#if MAINLINE
    show("cfsr", status);
    show("hfsr", HFSR);
    if (status & 1 << 7) show("mmfar", MMFAR);
    if (status & 1 << 15) show("bfar", BFAR);
    CFSR = status;
    HFSR = HFSR;
#endif
    end_line();
    if (comparable) show_state();
    if (ending == RESET_IN_HANDLER || (status & STACKING_FAULTS)) reset();
    if (ending != NOT_ENDING) return spoil_return(exc_return, frame);

    show("xpsr", frame[7] & 0x011003ff);
    if (number >= 3 && number <= 6) {
        const uint32_t pc = frame[6];
        show("pc", pc);
        if (pc < RAM && (pc < (uint32_t)attempts_begin || pc >= (uint32_t)attempts_end)) reset();
        frame[6] = frame[5] & ~1;
        frame[7] |= 1 << 24;
        if (status & 1 << 19) budget = budget < 5 ? 0 : budget - 5;
        if (budget == 0) reset();
    }
    end_line();
    ++depth;
    negative_depth += number <= 3;
    for (uint32_t count = below(4); count > 0 && budget > 0 && depth < 8; --count) {
        --budget;
        do_something();
    }
    negative_depth -= number <= 3;
    --depth;
    return exc_return;
}

__attribute__((naked)) void NMI_Handler(void) {
    __asm__("mov r0, lr; mov r1, sp; bl handle; bx r0");
}
#define SAME(name) void name##_Handler(void) __attribute__((alias("NMI_Handler")));
SAME(HardFault) SAME(MemManage) SAME(BusFault) SAME(UsageFault) SAME(SVC) SAME(PendSV) SAME(SysTick)
SAME(IRQ0) SAME(IRQ1) SAME(IRQ2) SAME(IRQ3) SAME(IRQ4) SAME(IRQ5) SAME(IRQ6) SAME(IRQ7)

static void end_episode(void) {
#if MAINLINE
    DO(set_faultmask, 0, 0);
#endif
    const int on_process_stack = GET(control) & 2;
    const uint32_t how = below(MAINLINE ? 8 : 1);
    ending = how == 1 ? BAD_VALUE : how == 2 ? BAD_XPSR : how == 3 && on_process_stack ? BAD_PSP : RESET_IN_HANDLER;
    if (how == 4 && on_process_stack) DO(call_on_stack, NOWHERE + 0x100, 0);
    if (how == 5 && on_process_stack) DO(call_on_stack, ARENA + 0x100 + 4 * below(900), 0);
#if V8
    if (how >= 6 && on_process_stack && privileged()) DO(push_past_limit, GET(psp) - 0x20 - 8 * below(16), 0);
#endif
    DO(call_supervisor, 0, 0);
    ending = RESET_IN_HANDLER;
    DO(call_supervisor, 0, 0);
}

__attribute__((used)) static void run_episode(void) {
    for (budget = 80; budget > 0;) {
        --budget;
        do_something();
    }
    end_episode();
}

int main(void) {
    /* A return that goes wrong may read a frame from above the main stack. */
    volatile char room[128];
    room[0] = 0;
    if (++EPISODE > EPISODES) host(0x18, (void*)0x20026);
    random_state = (SEED * 1000003u + EPISODE) * 0x9e3779b9u | 1;
    show("\nepisode", EPISODE);
#if V8
    show("psplim", GET(psplim));
#endif
    show_state();
    for (uint32_t offset = 0; offset < ARENA_SIZE; offset += 4) REG(ARENA + offset) = RETURNS;
#if MAINLINE
    open_code_and_data();
#endif
#ifdef __ARM_FP
    clear_fp_registers(0, 0);
    SET(control, 0);
    CPACR = cpacr = below(8) ? 0xf00000 : below(2) ? 0x500000 : 0;
    BARRIER();
#endif
    SET(psp, process_stack + 256);
    __asm__ volatile("msr control, %0; isb; bl run_episode" : : "l"(below(3) ? 2 : 0));
    return 1;
}
