/* Decodes frames from a serial line, a byte at a time: 0x7e, length, payload, CRC-8. 0x7d escapes the next byte. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { FRAME_START = 0x7e, FRAME_ESCAPE = 0x7d, FRAME_CAPACITY = 16 };

typedef enum { FRAME_INCOMPLETE, FRAME_READY, FRAME_TOO_LONG, FRAME_CORRUPT } FrameResult;

typedef struct {
    enum { AWAIT_START, AWAIT_LENGTH, AWAIT_PAYLOAD } state;
    bool escaped;
    uint8_t length;
    uint8_t received;
    uint8_t payload[FRAME_CAPACITY];
} FrameDecoder;

uint8_t frame_crc(const uint8_t* bytes, unsigned size);
FrameResult frame_feed(FrameDecoder* decoder, uint8_t byte);
void frame_abandon(FrameDecoder* decoder);
