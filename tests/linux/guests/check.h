// A guest made of cases that check themselves. Nothing in them knows of emucov: they pass natively too.
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void add_case(const char* subject, const char* name, void (*run)(void));
void failed(const char* file, int line, const char* what);

#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void add_##name(void) { add_case(__FILE__, #name, name); }                     \
    static void name(void)

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : failed(__FILE__, __LINE__, #__VA_ARGS__))
#define FAILS_WITH(error, ...) (errno = 0, CHECK((long)(__VA_ARGS__) == -1 && errno == (error)))

enum { page = 4096 };

extern const char* program;

pthread_t start(void* (*run)(void*), void* argument);
void* join(pthread_t thread);
void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags);
void sleep_for(long milliseconds);
long long now_on(clockid_t clock);
/// The child's exit status, or minus the signal that ended it.
int outcome_of(pid_t child);
/// A new file with this text, open for reading and writing at its start.
int file_with(const char* name, const char* text);
