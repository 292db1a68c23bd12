/* Runs each Trial on standard input, and writes what came of it. A signal's context is how all the registers are set and
 * read at once. */

#define _GNU_SOURCE
#include "trial.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

static struct Trial trial;
static uint8_t* code;
static sigjmp_buf next_trial;

#define MOVE(field, place) (to_cpu ? (void)((place) = trial.field) : (void)(trial.field = (place)))

static void move_vectors(int to_cpu, void* place, size_t size) {
    to_cpu ? memcpy(place, trial.vectors, size) : memcpy(trial.vectors, place, size);
}

static void move_state(ucontext_t* context, int to_cpu) {
    mcontext_t* cpu = &context->uc_mcontext;
#if defined __aarch64__
    struct fpsimd_context* unit = (void*)cpu->__reserved;
    for (int index = 0; index < 31; ++index) {
        MOVE(general[index], cpu->regs[index]);
    }
    MOVE(general[31], cpu->sp);
    MOVE(flags, cpu->pstate);
    MOVE(float_status, unit->fpsr);
    MOVE(float_control, unit->fpcr);
    move_vectors(to_cpu, unit->vregs, 32 * 16);
    cpu->pc = (uintptr_t)code;
#else
    struct {
        uint32_t magic, size;
        uint64_t registers[32];
        uint32_t fpscr;
    }* unit = (void*)context->uc_regspace;
    for (int index = 0; index < 15; ++index) {
        MOVE(general[index], (&cpu->arm_r0)[index]);
    }
    MOVE(flags, cpu->arm_cpsr);
    MOVE(float_status, unit->fpscr);
    move_vectors(to_cpu, unit->registers, 16 * 16);
    cpu->arm_pc = (uintptr_t)code;
    cpu->arm_cpsr |= 0x10; /* User mode. */
#ifdef __thumb__
    cpu->arm_cpsr |= 0x20;
#endif
#endif
}

static void on_signal(int number, siginfo_t* info, void* context) {
    move_state(context, number == SIGUSR1);
    if (number != SIGUSR1) {
        trial.finished = number == SIGTRAP;
        siglongjmp(next_trial, 1);
    }
}

int main(void) {
    /* Where no random stack pointer is likely to point. */
    const int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    const size_t size = 1 << 18;
    sigaltstack(&(stack_t){mmap((void*)0x34560000, size, PROT_READ | PROT_WRITE, fixed, -1, 0), 0, size}, NULL);
    const int caught[] = {SIGUSR1, SIGTRAP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    for (size_t index = 0; index < sizeof caught / sizeof *caught; ++index) {
        sigaction(caught[index], &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    }
    code = mmap((void*)TrialCodeAddress, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, fixed, -1, 0);
    uint64_t* data = mmap((void*)TrialDataAddress, 8 * TrialDataWords, PROT_READ | PROT_WRITE, fixed, -1, 0);
    while (fread(&trial, sizeof trial, 1, stdin) == 1) {
        memcpy(code, trial.code, sizeof trial.code);
        __builtin___clear_cache((char*)code, (char*)code + sizeof trial.code);
        fill_trial_data(data);
        if (sigsetjmp(next_trial, 1) == 0) {
            raise(SIGUSR1);
        }
        trial.data_hash = hash_trial_data(data);
        fwrite(&trial, sizeof trial, 1, stdout);
    }
}
