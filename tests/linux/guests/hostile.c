// Makes system calls with seeded nonsense as arguments. It chooses calls that cannot touch anything outside the
// process, and keeps its own code and stack out of the way of those that change the address space.

#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef SYS_mmap2
#define SYS_mmap SYS_mmap2
#define SYS_fstat SYS_fstat64
#endif

enum { arena = 0x20000000, arena_size = 0x4000, first_descriptor = 10, descriptors = 6 };

static const long memory_calls[] = {SYS_mmap,    SYS_munmap, SYS_mprotect, SYS_mremap,
                                    SYS_madvise, SYS_msync,  SYS_mincore,  SYS_mlock};
static const long descriptor_calls[] = {
    SYS_read,       SYS_write,       SYS_readv,       SYS_writev,          SYS_pread64,         SYS_preadv,
    SYS_lseek,      SYS_fstat,       SYS_fstatfs,     SYS_getdents64,      SYS_ioctl,           SYS_recvmsg,
    SYS_recvfrom,   SYS_recvmmsg,    SYS_sendmsg,     SYS_sendmmsg,        SYS_getsockopt,      SYS_setsockopt,
    SYS_accept4,    SYS_getsockname, SYS_epoll_ctl,   SYS_epoll_pwait,     SYS_timerfd_settime, SYS_timerfd_gettime,
    SYS_flistxattr, SYS_readlinkat,  SYS_statx,       SYS_signalfd4,
};
static const long other_calls[] = {
    SYS_futex,         SYS_ppoll,         SYS_pselect6,      SYS_nanosleep,         SYS_clock_nanosleep,
    SYS_clock_gettime, SYS_clock_getres,  SYS_getitimer,     SYS_timer_gettime,     SYS_rt_sigtimedwait,
    SYS_rt_sigpending, SYS_sigaltstack,   SYS_getrandom,     SYS_getcwd,            SYS_uname,
    SYS_sysinfo,       SYS_getrusage,     SYS_times,         SYS_getgroups,         SYS_capget,
    SYS_wait4,         SYS_waitid,        SYS_getcpu,        SYS_sched_getaffinity, SYS_get_robust_list,
    SYS_set_robust_list,
};

#define ONE_OF(list) list[rand() % (sizeof list / sizeof *list)]

static long address(void) {
    static const long choices[] = {arena,       arena + 1,   arena + 0x1000, arena + arena_size - 8,
                                   -0x100000001LL * 4096,    -4096,          -1};
    return ONE_OF(choices);
}

static long nonsense(void) {
    static const long choices[] = {0, 0, 0, 1, 2, 3, 8, 16, 128, 4096, 1020, 0x7fffffff, -2, -1UL >> 1, ~(-1UL >> 1)};
    switch (rand() % 8) {
    case 0:
    case 1:
        return address();
    case 2:
        return rand() % 64;
    default:
        return ONE_OF(choices);
    }
}

static void wake_up(int signal) {}

static void start_afresh(void) {
    int ends[4];
    munmap((void*)arena, 0x80000000UL);
    long* words = mmap((void*)arena, arena_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    for (int index = 0; index < 16; ++index) {
        words[index] = nonsense();
        words[index + 0x1000 / sizeof(long)] = nonsense();
    }
    pipe2(ends, O_NONBLOCK);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends + 2);
    const int opened[descriptors] = {ends[0], ends[1], ends[2], ends[3], eventfd(1, EFD_NONBLOCK), memfd_create("", 0)};
    for (int index = 0; index < descriptors; ++index) {
        dup2(opened[index], first_descriptor + index);
        close(opened[index]);
    }
}

int main(int count, char** arguments) {
    const int rounds = atoi(arguments[1]);
    syscall(436, 3, ~0U, 0); // close_range, of what the test's own starter left open
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_up}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    signal(SIGPIPE, SIG_IGN);
    for (int round = 0; round < rounds; ++round) {
        if (round % 16 == 0) {
            start_afresh();
        }
        long given[6];
        for (int index = 0; index < 6; ++index) {
            given[index] = nonsense();
        }
        long number = ONE_OF(other_calls);
        if (round % 4 == 0) {
            number = ONE_OF(memory_calls);
            given[0] = address();
            given[4] = number == SYS_mremap ? address() : first_descriptor + rand() % descriptors;
            given[1] = (unsigned long)given[1] > 0x1000 && given[1] != (long)(-1UL >> 1) ? -1 : given[1];
            given[2] = number == SYS_mremap && (unsigned long)given[2] > 0x1000 ? -4096 : given[2];
        } else if (round % 4 != 1) {
            number = ONE_OF(descriptor_calls);
            given[0] = first_descriptor + rand() % descriptors;
        }
        syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    }
    puts("survived");
    return 0;
}
