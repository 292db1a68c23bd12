/* More real code, of another kind than codecs.c: a lexer, printf, hash maps, a rectangle packer, a texture compressor
 * and an image scaler from the stb libraries, each on a small input that leaves much of it unvisited.
 *
 *   toolbox       build with -I/usr/include/stb -lm */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STB_C_LEXER_IMPLEMENTATION
#include "stb_c_lexer.h"
#define STB_DS_IMPLEMENTATION
#include "stb_ds.h"
#define STB_DXT_IMPLEMENTATION
#include "stb_dxt.h"
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include "stb_image_resize.h"
#define STB_RECT_PACK_IMPLEMENTATION
#include "stb_rect_pack.h"
#define STB_SPRINTF_IMPLEMENTATION
#include "stb_sprintf.h"

enum { SIDE = 16, CHANNELS = 4, RECTANGLES = 40 };

static uint32_t checksum;

static void absorb(const void *data, size_t size) {
    for (size_t index = 0; index < size; ++index) {
        checksum = checksum * 31 + ((const unsigned char *)data)[index];
    }
}

static void count_words(const char *text) {
    struct {
        char *key;
        int value;
    } *counts = NULL;
    char store[256];
    stb_lexer lexer;
    sh_new_strdup(counts);
    stb_c_lexer_init(&lexer, text, text + strlen(text), store, sizeof store);
    while (stb_c_lexer_get_token(&lexer)) {
        if (lexer.token == CLEX_id) {
            const int count = shget(counts, lexer.string) + 1;
            shput(counts, lexer.string, count);
        }
    }
    (void)shdel(counts, "int");
    for (int index = 0; index < shlen(counts); ++index) {
        char line[200];
        const int count = counts[index].value;
        absorb(line, stbsp_snprintf(line, sizeof line, "%-8s %03d %#x %.3f %g", counts[index].key, count, index,
                                    count / 7.0, count * 1e9));
    }
    shfree(counts);
}

static void pack_rectangles(void) {
    stbrp_context context;
    stbrp_node nodes[64];
    stbrp_rect rectangles[RECTANGLES] = {{0}};
    for (int index = 0; index < RECTANGLES; ++index) {
        rectangles[index].w = 1 + index;
        rectangles[index].h = 1 + index * 7 % 13;
    }
    stbrp_init_target(&context, 64, 64, nodes, 64);
    stbrp_pack_rects(&context, rectangles, RECTANGLES);
    absorb(rectangles, sizeof rectangles);
}

static void shrink_and_compress(void) {
    unsigned char large[SIDE * SIDE * CHANNELS];
    unsigned char small[4 * 4 * CHANNELS];
    unsigned char block[16];
    for (size_t index = 0; index < sizeof large; ++index) {
        large[index] = index * index / 97;
    }
    stbir_resize_uint8(large, SIDE, SIDE, 0, small, 4, 4, 0, CHANNELS);
    stb_compress_dxt_block(block, small, 1, STB_DXT_HIGHQUAL);
    absorb(block, sizeof block);
}

int main(void) {
    count_words("int main(int count) { /* sum */ int total = 0x10; // start\n"
                "while (count-- >= 1 && total != 7) { total += count * 2.5; name = \"a\\n\"; } return total << 1; }");
    pack_rectangles();
    shrink_and_compress();
    printf("%08lx\n", (unsigned long)checksum);
    return 0;
}
