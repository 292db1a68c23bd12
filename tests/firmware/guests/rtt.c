/* A writer of its own for SEGGER's RTT layout. Like SEGGER's by default, it drops a message that does not fit. */
#include <stdio.h>
#include <string.h>

struct Channel {
    const char* name;
    char* buffer;
    unsigned size;
    volatile unsigned write, read;
    unsigned flags;
};

struct {
    char signature[16];
    int up_channels, down_channels;
    struct Channel up, down;
} _SEGGER_RTT;

static char ring[128];

__attribute__((noipa)) void WRITER(const char* text, unsigned size) {
    struct Channel* channel = &_SEGGER_RTT.up;
    if (channel->size == 0) {
        *channel = (struct Channel){"Terminal", ring, sizeof ring};
        _SEGGER_RTT.up_channels = _SEGGER_RTT.down_channels = 1;
        strcpy(_SEGGER_RTT.signature, "SEGGER RTT");
    }
    unsigned position = channel->write;
    if (size <= (channel->read - position - 1) % sizeof ring) {
        for (unsigned index = 0; index < size; ++index) {
            ring[position++ % sizeof ring] = text[index];
        }
        channel->write = position % sizeof ring;
    }
}

int main(void) {
    for (int line = 0; line < 100; ++line) {
        WRITER("a line of some length, to fill the ring at once\n", 48);
    }
    return 0;
}
