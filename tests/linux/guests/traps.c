// The signal, the code and the address that each kind of trap gives.

#include "check.h"

#include <setjmp.h>

static sigjmp_buf escape;
static siginfo_t caught;

static void leave(int signal, siginfo_t* info, void* context) {
    caught = *info;
    siglongjmp(escape, 1);
}

#define RAISES(signal, code, statement)                                                                                \
    do {                                                                                                               \
        caught.si_signo = 0;                                                                                           \
        handle(signal, leave, 0);                                                                                      \
        if (sigsetjmp(escape, 1) == 0) {                                                                               \
            statement;                                                                                                 \
        }                                                                                                              \
        CHECK(caught.si_signo == (signal) && caught.si_code == (code));                                                \
    } while (0)

CASE(undefined_instructions_and_breakpoints) {
#if defined __x86_64__
    RAISES(SIGILL, ILL_ILLOPN, __asm__ volatile("ud2"));
    RAISES(SIGTRAP, SI_KERNEL, __asm__ volatile("int3"));
    CHECK(caught.si_addr == NULL);
#elif defined __aarch64__
    RAISES(SIGILL, ILL_ILLOPC, __asm__ volatile("udf #1"));
    RAISES(SIGTRAP, TRAP_BRKPT, __asm__ volatile("brk #1"));
#elif defined __thumb__
    RAISES(SIGILL, ILL_ILLOPC, __asm__ volatile("udf #2"));
    RAISES(SIGTRAP, TRAP_BRKPT, __asm__ volatile("udf #1"));
    RAISES(SIGTRAP, TRAP_BRKPT, __asm__ volatile("udf.w #0"));
#else
    RAISES(SIGILL, ILL_ILLOPC, __asm__ volatile(".inst 0xe7f000f0"));
    RAISES(SIGTRAP, TRAP_BRKPT, __asm__ volatile(".inst 0xe7f001f0"));
#endif
}

CASE(misaligned_exclusive_accesses) {
    static long long words[4];
    char* odd = (char*)words + 15;
#if defined __aarch64__
    RAISES(SIGBUS, BUS_ADRALN, __asm__ volatile("ldxr x0, [%0]" : : "r"(odd) : "x0"));
    CHECK(caught.si_addr == odd);
#elif defined __thumb2__
    RAISES(SIGBUS, BUS_ADRALN, __asm__ volatile("ldrex r0, [%0]" : : "r"(odd) : "r0"));
    CHECK(caught.si_addr == odd);
#endif
}

CASE(wild_pointers) {
    char* volatile wild = (char*)(uintptr_t)0x00adbeef00000010;
#ifdef __x86_64__
    RAISES(SIGSEGV, SI_KERNEL, __asm__ volatile("movb $1, (%0)" : : "a"(wild)));
    CHECK(caught.si_addr == NULL);
#else
    RAISES(SIGSEGV, SEGV_MAPERR, *wild = 1);
    CHECK(caught.si_addr == wild);
#endif
}
