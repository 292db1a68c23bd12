#pragma once

#include <stdint.h>

enum { TrialCodeSize = 48 };

/* Some instructions that end in `int3`, and the seed of the registers that they start with. */
struct Trial {
    uint8_t code[TrialCodeSize];
    uint64_t seed;
};

/* The state at the signal that ends a trial. */
struct Outcome {
    uint64_t general[16];
    uint64_t rip; /* From the trial's start. */
    uint64_t flags;
    uint64_t signal;
    uint64_t signal_code;
    uint64_t fault_page;
    uint64_t mxcsr;
    uint64_t x87_control_status_and_tags;
    uint64_t x87_registers_hash;
    uint64_t vectors_hash;
    uint64_t masks_hash;
    uint64_t data_hash;
};
