/* A QEMU plugin that counts in the most direct way, with a callback for every instruction and every access.
 * For guests with one thread.   -plugin counting_plugin.so,output=FILE
 *
 *   instruction ADDRESS COUNT BYTES-READ BYTES-WRITTEN
 *   edge FROM TO COUNT         from each instruction to the one that ran after it
 */

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is used of version 1 of the plugin interface. Debian ships no header for it. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *, void (*)(unsigned, void *), int flags, void *);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *, void (*)(unsigned, uint32_t, uint64_t, void *),
                                      int flags, int directions, void *);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
bool qemu_plugin_mem_is_store(uint32_t access);

int qemu_plugin_version = 1;

struct Edge {
    struct Edge *next;
    uint64_t to;
    uint64_t count;
};

/* One for each time that an instruction was translated; the reader adds them up. */
struct Instruction {
    struct Instruction *next;
    struct Edge *edges;
    uint64_t address;
    uint64_t count;
    uint64_t read;
    uint64_t written;
};

static struct Instruction *instructions;
static struct Instruction *previous;
static FILE *output;

static void count_edge(struct Instruction *from, uint64_t to) {
    struct Edge **edge = &from->edges;
    while (*edge != NULL && (*edge)->to != to) {
        edge = &(*edge)->next;
    }
    if (*edge == NULL) {
        *edge = calloc(1, sizeof **edge);
        (*edge)->to = to;
    }
    ++(*edge)->count;
}

static void on_execution(unsigned cpu, void *data) {
    struct Instruction *instruction = data;
    if (previous != NULL) {
        count_edge(previous, instruction->address);
    }
    ++instruction->count;
    previous = instruction;
}

static void on_access(unsigned cpu, uint32_t access, uint64_t address, void *data) {
    struct Instruction *instruction = data;
    uint64_t *bytes = qemu_plugin_mem_is_store(access) ? &instruction->written : &instruction->read;
    *bytes += 1u << qemu_plugin_mem_size_shift(access);
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *block) {
    for (size_t index = 0; index < qemu_plugin_tb_n_insns(block); ++index) {
        struct qemu_plugin_insn *translated = qemu_plugin_tb_get_insn(block, index);
        struct Instruction *instruction = calloc(1, sizeof *instruction);
        instruction->address = qemu_plugin_insn_vaddr(translated);
        instruction->next = instructions;
        instructions = instruction;
        qemu_plugin_register_vcpu_insn_exec_cb(translated, on_execution, NO_REGISTERS, instruction);
        qemu_plugin_register_vcpu_mem_cb(translated, on_access, NO_REGISTERS, READS_AND_WRITES, instruction);
    }
}

static void on_finish(uint64_t id, void *data) {
    for (const struct Instruction *each = instructions; each != NULL; each = each->next) {
        if (each->count != 0) {
            fprintf(output, "instruction %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", each->address,
                    each->count, each->read, each->written);
        }
        for (const struct Edge *edge = each->edges; edge != NULL; edge = edge->next) {
            fprintf(output, "edge %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", each->address, edge->to, edge->count);
        }
    }
    fflush(output);
}

int qemu_plugin_install(uint64_t id, const void *information, int argc, char **argv) {
    static const char option[] = "output=";
    if (argc != 1 || strncmp(argv[0], option, strlen(option)) != 0) {
        return 1;
    }
    output = fopen(argv[0] + strlen(option), "w");
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_finish, NULL);
    return output == NULL;
}
