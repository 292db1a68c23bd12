#include "check.h"

#include <setjmp.h>

enum { read_write = PROT_READ | PROT_WRITE, fresh = MAP_PRIVATE | MAP_ANONYMOUS, fixed_if_free = 0x100000 };

static sigjmp_buf escape;
static void* volatile fault_address;

static void leave(int signal, siginfo_t* info, void* context) {
    fault_address = info->si_addr;
    siglongjmp(escape, signal);
}

/// The signal that writing here raises, or 0.
static int signal_from_writing(volatile char* address) {
    handle(SIGSEGV, leave, 0);
    handle(SIGBUS, leave, 0);
    int signal = sigsetjmp(escape, 1);
    if (signal == 0) {
        *address = 1;
    }
    return signal;
}

CASE(maps_protects_and_unmaps) {
    char* pages = mmap(NULL, 3 * page, read_write, fresh, -1, 0);
    CHECK(signal_from_writing(pages + page) == 0 && mprotect(pages + page, page, PROT_READ) == 0);
    CHECK(signal_from_writing(pages + page + 5) == SIGSEGV && fault_address == pages + page + 5);
    CHECK(signal_from_writing(pages) == 0 && munmap(pages, page) == 0 && signal_from_writing(pages) == SIGSEGV);
    FAILS_WITH(ENOMEM, mprotect(pages, 2 * page, PROT_READ));
    FAILS_WITH(EEXIST, mmap(pages, 2 * page, read_write, fresh | fixed_if_free, -1, 0));
    CHECK(mmap(pages, 2 * page, read_write, fresh | MAP_FIXED, -1, 0) == pages && pages[0] + pages[page] == 0);
    pages[0] = 7;
    CHECK(madvise(pages, page, MADV_DONTNEED) == 0 && pages[0] == 0);
    FAILS_WITH(EINVAL, munmap(pages + 1, page));
    FAILS_WITH(EINVAL, mmap(NULL, 0, read_write, fresh, -1, 0));
    FAILS_WITH(ENOMEM, mmap(NULL, -2 * (size_t)page, read_write, fresh, -1, 0));
    FAILS_WITH(EINVAL, mmap(NULL, page, read_write, fresh | MAP_SHARED, -1, 0));
    FAILS_WITH(EBADF, mmap(NULL, page, PROT_READ, MAP_PRIVATE, 99, 0));
}

CASE(remaps) {
    char* pages = mmap(NULL, 3 * page, read_write, fresh, -1, 0);
    strcpy(pages, "kept");
    FAILS_WITH(ENOMEM, mremap(pages, page, 2 * page, 0));
    char* moved = mremap(pages, page, 100 * page, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && strcmp(moved, "kept") == 0 && moved[99 * page] == 0);
    CHECK(mremap(moved, 100 * page, page, 0) == moved && signal_from_writing(moved + page) == SIGSEGV);
    CHECK(mremap(moved, page, 2 * page, 0) == moved && moved[page] == 0);
    CHECK(mremap(moved, 2 * page, 2 * page, MREMAP_MAYMOVE | MREMAP_FIXED, pages + page) == pages + page);
    CHECK(strcmp(pages + page, "kept") == 0 && signal_from_writing(moved) == SIGSEGV);
}

CASE(maps_files) {
    char text[8] = {0};
    int file = file_with("mapped", "abcdef");
    char* shared = mmap(NULL, page, read_write, MAP_SHARED, file, 0);
    char* own = mmap(NULL, page, read_write, MAP_PRIVATE, file, 0);
    own[0] = 'P';
    shared[1] = 'S';
    CHECK(msync(shared, page, MS_SYNC) == 0 && pread(file, text, 3, 0) == 3 && strcmp(text, "aSc") == 0);
    CHECK(pwrite(file, "W", 1, 2) == 1 && shared[2] == 'W' && own[2] == 'c' && shared[6] == 0);
    CHECK(pwrite(file, "far", 3, page) == 3);
    shared = mremap(shared, page, 2 * page, MREMAP_MAYMOVE);
    CHECK(memcmp(shared + page, "far", 3) == 0);
    CHECK(memcmp(mmap(NULL, page, PROT_READ, MAP_PRIVATE, file, page), "far", 3) == 0);

    int read_only = open("mapped", O_RDONLY);
    FAILS_WITH(EACCES, mmap(NULL, page, read_write, MAP_SHARED, read_only, 0));
    char* view = mmap(NULL, page, PROT_READ, MAP_SHARED, read_only, 0);
    FAILS_WITH(EACCES, mprotect(view, page, read_write));
    CHECK(madvise(view, page, MADV_DONTNEED) == 0 && view[1] == 'S');
    view = mremap(view, page, 2 * page, MREMAP_MAYMOVE);
    FAILS_WITH(EACCES, mprotect(view, page, read_write));
    close(file), close(read_only);
}

CASE(a_page_past_the_end_of_its_file_is_a_bus_error) {
    char letter = 0;
    int file = file_with("short", "abc");
    char* pages = mmap(NULL, 2 * page, read_write, MAP_SHARED, file, 0);
    CHECK(signal_from_writing(pages + page + 1) == SIGBUS && fault_address == pages + page + 1);
    FAILS_WITH(EFAULT, syscall(SYS_uname, pages + page));
    CHECK(ftruncate(file, 2 * page) == 0 && signal_from_writing(pages + page) == 0);
    CHECK(pread(file, &letter, 1, page) == 1 && letter == 1);
    close(file);
}

static int short_file;
static volatile int progress, progress_at_signal;

static void lengthen_file(int signal, siginfo_t* info, void* context) {
    progress_at_signal = progress;
    CHECK(ftruncate(short_file, page) == 0);
}

CASE(a_bus_error_stops_at_the_access_which_then_runs_again) {
    char letter = 0;
    short_file = file_with("empty", "");
    volatile char* pages = mmap(NULL, page, read_write, MAP_SHARED, short_file, 0);
    handle(SIGBUS, lengthen_file, 0);
    progress = 1;
    pages[100] = 7;
    progress = 2;
    CHECK(progress_at_signal == 1 && pread(short_file, &letter, 1, 100) == 1 && letter == 7);
    close(short_file);
}

CASE(grows_the_heap) {
    for (size_t size = 16; size < 64 << 20; size *= 3) {
        static char* block;
        block = realloc(block, size);
        CHECK(block != NULL && (size == 16 || block[size / 3 - 1] == 5));
        block[size - 1] = 5;
    }
    if (sizeof(void*) == 8) {
        char* huge = mmap(NULL, (size_t)(6ULL << 30), read_write, fresh | MAP_NORESERVE, -1, 0);
        CHECK(huge != MAP_FAILED && signal_from_writing(huge + (5ULL << 30)) == 0 && huge[1 << 30] == 0);
        CHECK(munmap(huge, (size_t)(6ULL << 30)) == 0);
    }
}

CASE(shares_memory_with_a_child) {
    enum { rounds = 200000 };
    struct {
        pthread_mutex_t mutex;
        int locked;
        int atomic;
    }* shared = mmap(NULL, page, read_write, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &attributes);
    pid_t child = fork();
    for (int round = 0; round < rounds; ++round) {
        __atomic_fetch_add(&shared->atomic, 1, __ATOMIC_SEQ_CST);
        if (round % 100 == 0) {
            pthread_mutex_lock(&shared->mutex);
            ++shared->locked;
            pthread_mutex_unlock(&shared->mutex);
        }
    }
    if (child == 0) {
        _exit(0);
    }
    CHECK(outcome_of(child) == 0 && shared->atomic == 2 * rounds && shared->locked == 2 * rounds / 100);
}

static const int constants[2 * page / sizeof(int)] __attribute__((aligned(page))) = {7};
static int variables[2 * page / sizeof(int)] __attribute__((aligned(page))) = {7};

CASE(discarded_pages_of_the_program_come_from_its_file_again) {
    variables[0] = 9;
    CHECK(madvise((void*)constants, page, MADV_DONTNEED) == 0 && madvise(variables, page, MADV_DONTNEED) == 0);
    CHECK(*(const volatile int*)constants == 7 && *(volatile int*)variables == 7);
    CHECK(signal_from_writing((char*)constants) == SIGSEGV);
    FAILS_WITH(EINVAL, madvise(variables, page, MADV_FREE));
    FAILS_WITH(EINVAL, madvise(variables, page, MADV_WIPEONFORK));
    FAILS_WITH(EINVAL, madvise(variables, page, 6));
}

CASE(a_child_lacks_the_pages_that_are_not_to_be_forked) {
    char* pages = mmap(NULL, 3 * page, read_write, fresh, -1, 0);
    CHECK(madvise(pages, 3 * page, MADV_DONTFORK) == 0 && madvise(pages + page, page, MADV_DOFORK) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(signal_from_writing(pages) == SIGSEGV && signal_from_writing(pages + 2 * page) == SIGSEGV);
        _exit(signal_from_writing(pages + page));
    }
    CHECK(outcome_of(child) == 0 && signal_from_writing(pages) == 0);
}

CASE(remaps_without_unmapping) {
    enum { dont_unmap = 4 };
    char* own = strcpy(mmap(NULL, page, read_write, fresh, -1, 0), "moved");
    char* moved = (char*)syscall(SYS_mremap, own, page, page, MREMAP_MAYMOVE | dont_unmap, NULL);
    CHECK(moved != MAP_FAILED && strcmp(moved, "moved") == 0 && own[0] == 0);
    FAILS_WITH(EINVAL, mremap(own, 0, page, MREMAP_MAYMOVE));

    volatile char* shared = mmap(NULL, page, read_write, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared[1] = 4;
    volatile char* alias = mremap((void*)shared, 0, page, MREMAP_MAYMOVE);
    alias[0] = 5;
    CHECK(alias != shared && shared[0] == 5 && alias[1] == 4);
    FAILS_WITH(EINVAL, mlockall(0));
}
