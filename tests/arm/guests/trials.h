/* What the two programs that try single instructions share. Each reads trials from the file "trials", runs every
   instruction from a random state, and prints one line with the trap that ended it and all that it changed. Two
   emulators agree if they print the same. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* What the registers should hold for an instruction to get as far as its access. */
enum Style { Arithmetic, ScalarAddresses, VectorAddresses, FirstLaneActive };

struct Trial {
    uint32_t instruction;
    uint32_t style;
};

enum { MostTrials = 30000, DataWords = 2048 };

static uint64_t seed;

static uint32_t next(void) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return seed >> 32;
}

static uint32_t edge_value(void) {
    /* Halves, singles and the upper words of doubles: zeros, ones, infinities, NaNs, denormals and extremes. */
    static const uint32_t values[] = {0,          0,          0x80000000, 0x7fffffff, 0xffffffff, 0x80008000, 0x7fff7fff,
                                      0x80808080, 0x7f7f7f7f, 0x3f800000, 0xc0200000, 0x7f800000, 0xff800000, 0x7fc00001,
                                      0x7fa00000, 0x00800000, 0x007fffff, 0x7f7fffff, 0x3c00c100, 0x7c00fc00, 0x7e017d00,
                                      0x03ff0400, 0x7bff8001, 0x3ff00000, 0x7ff00000, 0x7ff40000, 0x00100000, 0x4f000000};
    return values[next() % (sizeof values / sizeof *values)];
}

static uint32_t any_value(unsigned kind) {
    switch (kind % 8) {
    case 0:
        return next() % 70;
    case 1:
        return -(next() % 70);
    case 2:
        return edge_value();
    case 3: /* Singles, or pairs of halves, of similar sizes. */
        return (next() & 0x83ff8fff) | 0x40003000;
    case 4: /* Small bytes, so that lanes are often equal. */
        return next() & 0x03010001;
    default:
        return next();
    }
}

static void fill_vector(uint32_t* words, unsigned count, uint32_t style, uint32_t address, unsigned alignment) {
    const unsigned kind = next() % 10;
    const int has_doublewords = style != Arithmetic && sizeof(void*) == 8 && next() % 2;
    for (unsigned index = 0; index < count; ++index) {
        const uint32_t offset = next() & 0x1ff & -alignment;
        if (style == Arithmetic) {
            words[index] = any_value(kind < 8 ? kind : next());
        } else {
            words[index] = has_doublewords && index % 2 ? 0 : offset + (style == VectorAddresses ? address : 0);
        }
    }
}

static uint32_t data_word(unsigned index) {
    return (index + 1) * 0x9e3779b9;
}

static void print_hex(uint32_t value) {
    if (value >= 16) {
        print_hex(value / 16);
    }
    putchar_unlocked("0123456789abcdef"[value % 16]);
}

/* Prints " NAME<index>=<value>" for each word that has changed. */
static void print_changes(char name, const uint32_t* before, const uint32_t* after, unsigned count) {
    for (unsigned index = 0; index < count; ++index) {
        if (before[index] != after[index]) {
            putchar_unlocked(' ');
            putchar_unlocked(name);
            print_hex(index);
            putchar_unlocked('=');
            print_hex(after[index]);
        }
    }
}

/* Prints what has changed in memory, and puts it back. */
static void print_and_reset_data(uint32_t* data) {
    static uint32_t original[DataWords];
    if (original[0] == 0) {
        for (unsigned index = 0; index < DataWords; ++index) {
            data[index] = original[index] = data_word(index);
        }
    }
    if (memcmp(original, data, sizeof original) != 0) {
        print_changes('m', original, data, DataWords);
        memcpy(data, original, sizeof original);
    }
}
