/* Real code for benchmarks and comparisons: draws a picture, takes it through the stb image codecs and prints a
 * checksum of each result. What it executes depends only on its arguments, so it also suits bare metal.
 *
 *   codecs [SIDE [ROUNDS]]       build with -I/usr/include/stb -lm */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STB_IMAGE_IMPLEMENTATION
#include "stb_image.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "stb_image_write.h"

enum { CHANNELS = 3 };
enum Format { PNG, JPEG, BMP, TGA, HDR, FORMATS };

static const char *const format_names[FORMATS] = {"png", "jpeg", "bmp", "tga", "hdr"};

struct Buffer {
    unsigned char *bytes;
    int size;
    int capacity;
};

static void append(void *context, void *data, int size) {
    struct Buffer *buffer = context;
    if (buffer->size + size > buffer->capacity) {
        buffer->capacity = 2 * (buffer->size + size);
        buffer->bytes = realloc(buffer->bytes, buffer->capacity);
    }
    memcpy(buffer->bytes + buffer->size, data, size);
    buffer->size += size;
}

/* Gradients, flat squares and noise, so that every filter and both kinds of run are used. */
static unsigned char *draw(int side) {
    unsigned char *pixels = malloc(side * side * CHANNELS);
    uint32_t noise = 1;
    for (int y = 0; y < side; ++y) {
        for (int x = 0; x < side; ++x) {
            unsigned char *pixel = pixels + (y * side + x) * CHANNELS;
            const int flat = (x / 8 + y / 8) % 3 == 0;
            noise = noise * 1664525 + 1013904223;
            pixel[0] = flat ? 200 : x * 255 / side;
            pixel[1] = flat ? 100 : y * 255 / side;
            pixel[2] = flat ? 50 : (x ^ y) + (noise >> 29);
        }
    }
    return pixels;
}

static int encode_hdr(struct Buffer *file, const unsigned char *pixels, int side) {
    const int count = side * side * CHANNELS;
    float *light = malloc(count * sizeof *light);
    for (int index = 0; index < count; ++index) {
        light[index] = pixels[index] / 256.0f;
    }
    const int written = stbi_write_hdr_to_func(append, file, side, side, CHANNELS, light);
    free(light);
    return written;
}

static int encode(enum Format format, struct Buffer *file, const unsigned char *pixels, int side) {
    switch (format) {
    case PNG:
        return stbi_write_png_to_func(append, file, side, side, CHANNELS, pixels, 0);
    case JPEG:
        return stbi_write_jpg_to_func(append, file, side, side, CHANNELS, pixels, 80);
    case BMP:
        return stbi_write_bmp_to_func(append, file, side, side, CHANNELS, pixels);
    case TGA:
        return stbi_write_tga_to_func(append, file, side, side, CHANNELS, pixels);
    default:
        return encode_hdr(file, pixels, side);
    }
}

/* A checksum of the picture after encoding and decoding. */
static unsigned long round_trip(enum Format format, const unsigned char *pixels, int side) {
    struct Buffer file = {0};
    int width = 0;
    int height = 0;
    unsigned char *decoded = NULL;
    if (encode(format, &file, pixels, side)) {
        decoded = stbi_load_from_memory(file.bytes, file.size, &width, &height, NULL, CHANNELS);
    }
    if (decoded == NULL || width != side || height != side) {
        printf("%s failed\n", format_names[format]);
        exit(1);
    }
    uint32_t checksum = 0;
    for (int index = 0; index < side * side * CHANNELS; ++index) {
        checksum = checksum * 31 + decoded[index];
    }
    free(decoded);
    free(file.bytes);
    return checksum;
}

int main(int argc, char **argv) {
    const int side = argc > 1 ? atoi(argv[1]) : 24;
    const int rounds = argc > 2 ? atoi(argv[2]) : 1;
    unsigned char *pixels = draw(side);
    for (int format = 0; format < FORMATS; ++format) {
        unsigned long checksum = 0;
        for (int round = 0; round < rounds; ++round) {
            checksum = round_trip(format, pixels, side);
        }
        printf("%s %08lx\n", format_names[format], checksum);
    }
    free(pixels);
    return 0;
}
