/* Loops that compilers vectorise, of the kinds that signal processing, image processing and neural networks have. Their
   lengths are not multiples of any vector's. It prints a checksum of all results. */
#include <stdint.h>
#include <stdio.h>

#ifndef ROUNDS
#define ROUNDS 3
#endif

#define KERNEL __attribute__((noinline))

enum { Length = 1003, Taps = 19 };

static float floats[3][Length + Taps];
static int32_t words[3][Length];
static int16_t halves[3][2 * Length];
static uint8_t bytes[3][4 * Length];

KERNEL void saxpy(float* restrict sums, const float* restrict terms, float factor, int count) {
    for (int index = 0; index < count; ++index) {
        sums[index] += factor * terms[index];
    }
}

KERNEL void filter(float* restrict output, const float* restrict input, const float* restrict taps, int count) {
    for (int tap = 0; tap < Taps; ++tap) {
        for (int index = 0; index < count; ++index) {
            output[index] += taps[tap] * input[index + tap];
        }
    }
}

KERNEL void quantise(int32_t* restrict output, const float* restrict input, int count) {
    for (int index = 0; index < count; ++index) {
        output[index] = (int32_t)(input[index] * 0.125f);
    }
}

KERNEL int32_t dot_product(const int8_t* left, const int8_t* right, int count) {
    int32_t sum = 0;
    for (int index = 0; index < count; ++index) {
        sum += left[index] * right[index];
    }
    return sum;
}

KERNEL uint32_t sum_of_differences(const uint8_t* left, const uint8_t* right, int count) {
    uint32_t sum = 0;
    for (int index = 0; index < count; ++index) {
        sum += __builtin_abs(left[index] - right[index]);
    }
    return sum;
}

KERNEL void blend(uint8_t* restrict output, const uint8_t* left, const uint8_t* right, int count) {
    for (int index = 0; index < count; ++index) {
        output[index] = (left[index] + right[index] + 1) >> 1;
    }
}

KERNEL void to_grey(uint8_t* restrict grey, const uint8_t* restrict pixels, int count) {
    for (int index = 0; index < count; ++index) {
        grey[index] = (77 * pixels[4 * index] + 150 * pixels[4 * index + 1] + 29 * pixels[4 * index + 2]) >> 8;
    }
}

KERNEL void mix(int16_t* restrict output, const int16_t* left, const int16_t* right, int count) {
    for (int index = 0; index < count; ++index) {
        const int32_t sum = left[index] + right[index];
        output[index] = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum;
    }
}

KERNEL void multiply_complex(int16_t* restrict output, const int16_t* left, const int16_t* right, int count) {
    for (int index = 0; index < 2 * count; index += 2) {
        output[index] = (left[index] * right[index] - left[index + 1] * right[index + 1]) >> 15;
        output[index + 1] = (left[index] * right[index + 1] + left[index + 1] * right[index]) >> 15;
    }
}

KERNEL void copy_positive(int32_t* restrict output, const int32_t* restrict input, int count) {
    for (int index = 0; index < count; ++index) {
        if (input[index] > 0) {
            output[index] = input[index];
        }
    }
}

KERNEL void look_up(int32_t* restrict output, const int32_t* restrict table, const uint8_t* restrict keys, int count) {
    for (int index = 0; index < count; ++index) {
        output[index] = table[keys[index]] ^ index;
    }
}

KERNEL int32_t largest(const int32_t* values, int count) {
    int32_t best = INT32_MIN;
    for (int index = 0; index < count; ++index) {
        best = values[index] > best ? values[index] : best;
    }
    return best;
}

KERNEL int64_t energy(const int16_t* samples, int count) {
    int64_t sum = 0;
    for (int index = 0; index < count; ++index) {
        sum += samples[index] * samples[index];
    }
    return sum;
}

KERNEL uint32_t checksum(const void* data, int size) {
    uint32_t sum = 0;
    for (int index = 0; index < size; ++index) {
        sum += ((const uint8_t*)data)[index] * (uint32_t)(index + 1);
    }
    return sum;
}

int main(void) {
    uint32_t state = 1;
    for (int index = 0; index < 4 * Length; ++index) {
        for (int which = 0; which < 2; ++which) {
            state = state * 1664525 + 1013904223;
            bytes[which][index] = state >> 24;
            halves[which][index / 2] = (int16_t)(state >> 16) | 1;
            words[which][index / 4] = state;
            floats[which][index / 4] = (int8_t)(state >> 20) / 7.0f;
        }
    }
    uint32_t total = 0;
    for (int round = 0; round < ROUNDS; ++round) {
        const int count = Length - round % 17;
        saxpy(floats[2], floats[0], 0.3f, count);
        filter(floats[2], floats[0], floats[1], count);
        quantise(words[2], floats[2], count);
        total += largest(words[2], count) + dot_product((int8_t*)bytes[0], (int8_t*)bytes[1], 4 * count);
        total += sum_of_differences(bytes[0], bytes[1], 4 * count);
        blend(bytes[2], bytes[0], bytes[1], 4 * count);
        to_grey(bytes[2], bytes[0], count);
        mix(halves[2], halves[0], halves[1], 2 * count);
        total += energy(halves[2], 2 * count) >> 8;
        multiply_complex(halves[2], halves[0], halves[1], count);
        look_up(words[2], words[0], bytes[2], count);
        copy_positive(words[2], words[1], count);
    }
    total += checksum(bytes, sizeof bytes) + checksum(halves, sizeof halves) + checksum(words, sizeof words);
    printf("%08lx\n", (unsigned long)total);
    return 0;
}
