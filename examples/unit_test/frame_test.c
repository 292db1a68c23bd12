/* No test sends a frame that is too long, and the coverage report shows it. */
#include "frame.h"

#include <stdio.h>
#include <string.h>

static int tests, failures;

static void check(const char* name, bool passed) {
    printf("%s %s\n", passed ? "ok  " : "FAIL", name);
    ++tests;
    failures += !passed;
}

static FrameResult feed(FrameDecoder* decoder, const char* bytes) {
    FrameResult result = FRAME_INCOMPLETE;
    while (*bytes != '\0') {
        result = frame_feed(decoder, (uint8_t)*bytes++);
    }
    return result;
}

int main(void) {
    FrameDecoder decoder = {0};
    check("the CRC has its check value", frame_crc((const uint8_t*)"123456789", 9) == 0xf4);
    check("noise is ignored", feed(&decoder, "noise") == FRAME_INCOMPLETE);
    check("a frame is decoded", feed(&decoder, "\x7e\t123456789\xf4") == FRAME_READY);
    check("its payload is kept", memcmp(decoder.payload, "123456789", 9) == 0);
    check("a wrong CRC is noticed", feed(&decoder, "\x7e\t123456780\xf4") == FRAME_CORRUPT);
    check("escapes are undone", feed(&decoder, "\x7e\x02\x7d\x5e") == FRAME_INCOMPLETE && decoder.payload[0] == 0x7e);
    printf("%d tests, %d failures\n", tests, failures);
    return failures;
}
