#include "frame.h"

uint8_t frame_crc(const uint8_t* bytes, unsigned size) {
    uint8_t crc = 0;
    for (unsigned index = 0; index < size; ++index) {
        crc ^= bytes[index];
        for (int bit = 0; bit < 8; ++bit) {
            crc = crc & 0x80 ? crc << 1 ^ 0x07 : crc << 1;
        }
    }
    return crc;
}

FrameResult frame_feed(FrameDecoder* decoder, uint8_t byte) {
    if (byte == FRAME_START) {
        *decoder = (FrameDecoder){.state = AWAIT_LENGTH};
        return FRAME_INCOMPLETE;
    }
    if (decoder->state == AWAIT_START) {
        return FRAME_INCOMPLETE;
    }
    if (byte == FRAME_ESCAPE) {
        decoder->escaped = true;
        return FRAME_INCOMPLETE;
    }
    if (decoder->escaped) {
        decoder->escaped = false;
        byte ^= 0x20;
    }
    if (decoder->state == AWAIT_LENGTH) {
        if (byte > FRAME_CAPACITY) {
            frame_abandon(decoder);
            return FRAME_TOO_LONG;
        }
        decoder->length = byte;
        decoder->state = AWAIT_PAYLOAD;
        return FRAME_INCOMPLETE;
    }
    if (decoder->received < decoder->length) {
        decoder->payload[decoder->received++] = byte;
        return FRAME_INCOMPLETE;
    }
    decoder->state = AWAIT_START;
    return byte == frame_crc(decoder->payload, decoder->length) ? FRAME_READY : FRAME_CORRUPT;
}

void frame_abandon(FrameDecoder* decoder) {
    decoder->state = AWAIT_START;
    decoder->received = 0;
}
