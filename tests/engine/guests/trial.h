#pragma once

#include <stdint.h>

enum {
    TrialCodeAddress = 0x1000000,
    TrialCodeSize = 128,
    TrialDataAddress = 0x20000000,
    TrialDataWords = 1024,
};

/* Some instructions that end in a breakpoint, with the state before them or after. */
struct Trial {
    uint8_t code[TrialCodeSize];
    uint64_t general[32];
    uint64_t vectors[32][2];
    uint64_t flags;
    uint64_t float_status;
    uint64_t float_control;
    uint64_t data_hash;
    uint64_t finished; /* 1 if the breakpoint was reached. */
};

static inline void fill_trial_data(uint64_t* data) {
    for (unsigned index = 0; index < TrialDataWords; ++index) {
        data[index] = (index + 1) * 0x9e3779b97f4a7c15 >> (index % 8 == 0 ? 40 : 0);
    }
}

static inline uint64_t hash_trial_data(const uint64_t* data) {
    uint64_t hash = 0;
    for (unsigned index = 0; index < TrialDataWords; ++index) {
        hash = (hash ^ hash >> 29 ^ data[index]) * 0x9e3779b97f4a7c15;
    }
    return hash;
}
