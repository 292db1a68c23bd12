/* Makes each semihosting call by itself, with the trap instruction TRAP, and prints the answers. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static intptr_t call(uintptr_t operation, const void* parameter) {
#ifdef __aarch64__
    register uintptr_t first __asm__("x0") = operation | 0xabcdull << 32; /* Only w0 counts. */
    register const void* second __asm__("x1") = parameter;
#else
    register uintptr_t first __asm__("r0") = operation;
    register const void* second __asm__("r1") = parameter;
#endif
    __asm__ volatile(TRAP : "+r"(first) : "r"(second) : "memory");
    return first;
}

#define CALL(operation, ...) call(operation, (uintptr_t[]){__VA_ARGS__})
#define TEXT(text) (uintptr_t)text, strlen(text)
#define OPEN(name, mode) CALL(0x01, (uintptr_t)name, mode, strlen(name))

static intptr_t output;

static void show(const char* title, long value) {
    char line[80];
    snprintf(line, sizeof line, "%s %ld\n", title, value);
    CALL(0x05, output, TEXT(line));
}

int main(void) {
    char buffer[200] = "";
    output = OPEN(":tt", 4);
    CALL(0x05, OPEN(":tt", 8), TEXT("to stderr\n"));
    show("bytes", CALL(0x05, output, (uintptr_t) "\0\xff\r\n", 4));

    intptr_t file = OPEN(":semihosting-features", 0);
    show("features", CALL(0x0c, file));
    show("unread", CALL(0x06, file, (uintptr_t)buffer, 8));
    show(buffer, CALL(0x09, file));
    show("close", CALL(0x02, file));
    show("features for writing", OPEN(":semihosting-features", 4));

    file = OPEN("first.txt", 6);
    show("unwritten", CALL(0x05, file, TEXT("0123456789")));
    show("length", CALL(0x0c, file));
    show("seek", CALL(0x0a, file, 7));
    memset(buffer, 0, sizeof buffer);
    show("unread", CALL(0x06, file, (uintptr_t)buffer, 5));
    show(buffer, CALL(0x09, file));
    show("at the end", CALL(0x06, file, (uintptr_t)buffer, 5));
    show("close", CALL(0x02, file));
    show("close again", CALL(0x02, file));
    show("errno", call(0x13, 0));

    show("rename", CALL(0x0f, TEXT("first.txt"), TEXT("second.txt")));
    show("open the old name", OPEN("first.txt", 0));
    show("errno", call(0x13, 0));
    file = OPEN("second.txt", 8);
    CALL(0x0a, file, 10);
    CALL(0x05, file, TEXT("ab"));
    show("appended", CALL(0x0c, file));
    CALL(0x02, file);
    show("remove", CALL(0x0e, TEXT("second.txt")));
    show("remove again", CALL(0x0e, TEXT("second.txt")));
    show("mode 12", OPEN("third.txt", 12));

    show("is error", CALL(0x08, -1) != 0);
    show("is no error", CALL(0x08, 5));
    char again[200];
    show("temporary name", CALL(0x0d, (uintptr_t)buffer, 7, sizeof buffer));
    CALL(0x0d, (uintptr_t)again, 7, sizeof again);
    show("the same", strcmp(buffer, again));
    uint64_t before = 0, after = 0;
    show("elapsed", call(0x30, &before));
    show("clock", call(0x10, 0) >= 0);
    show("time", (uint32_t)call(0x11, 0) > 1500000000);
    show("frequency", call(0x31, 0) > 0);
    call(0x30, &after);
    show("time passes", after > before);
    uintptr_t line[] = {(uintptr_t)buffer, sizeof buffer};
    show("command line", call(0x15, line));
    show("its length", line[1] == strlen(buffer));
    uintptr_t ram[4] = {0};
    CALL(0x16, (uintptr_t)ram);
    show("heap and stack", ram[0] < ram[1] && ram[3] < ram[2]);

    call(0x03, "c");
    call(0x04, "haracters\n");
    CALL(0x20, 0x20026, 7);
    return 1;
}
