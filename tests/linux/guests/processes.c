#include "check.h"

#include <mqueue.h>
#include <spawn.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

static char* const environment[] = {"IF_CLOSED=21", NULL};

static void* fork_and_wait(void* unused) {
    pid_t child = fork();
    if (child == 0) {
        _exit(syscall(SYS_gettid) == getpid() ? 4 : 0);
    }
    return (void*)(intptr_t)outcome_of(child);
}

CASE(fork_from_any_thread) {
    CHECK(fork_and_wait(NULL) == (void*)4 && join(start(fork_and_wait, NULL)) == (void*)4);
    FAILS_WITH(ECHILD, wait(NULL));
}

static volatile pid_t ended;

static void note_child(int signal, siginfo_t* info, void* context) {
    ended = info->si_status == SIGTERM && info->si_code == CLD_KILLED ? info->si_pid : ended;
}

CASE(are_stopped_and_killed) {
    int status;
    siginfo_t info;
    handle(SIGCHLD, note_child, SA_RESTART | SA_NOCLDSTOP);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        pause();
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && kill(child, SIGCONT) == 0);
    CHECK(waitpid(child, &status, WNOHANG) == 0 && kill(child, SIGTERM) == 0);
    CHECK(waitid(P_PID, child, &info, WEXITED) == 0 && info.si_pid == child && info.si_status == SIGTERM);
    while (ended != child) {
        sleep_for(1);
    }
    signal(SIGCHLD, SIG_DFL);
}

CASE(get_time_to_run_while_their_parent_sleeps) {
    pid_t child = fork();
    if (child == 0) {
        for (volatile int round = 0; round < 5000000; ++round) {
        }
        _exit(0);
    }
    for (int naps = 0; waitpid(child, NULL, WNOHANG) == 0; ++naps) {
        CHECK(naps < 1000);
        sleep_for(50);
    }
}

CASE(exec_the_same_program) {
    for (int flags = 0; flags <= O_CLOEXEC; flags += O_CLOEXEC) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(dup3(0, 30, flags) == 30);
            execle("/proc/self/exe", "again", "30", "20", NULL, environment);
        }
        CHECK(outcome_of(child) == (flags == 0 ? 20 : 21));
    }
}

CASE(exec_scripts_and_the_hosts_programs) {
    char line[32] = {0};
    CHECK(system("exit 3") == 3 << 8);
    close(file_with("script", "#! /bin/sh -e\necho \"$0 $1\"\n"));
    FILE* output = popen("./script word", "r");
    CHECK(fgets(line, sizeof line, output) != NULL && strcmp(line, "./script word\n") == 0 && pclose(output) == 0);
    close(file_with("script", "#!/bin/sh\nexit $1\n"));
    pid_t child;
    CHECK(posix_spawn(&child, "script", NULL, NULL, (char*[]){"name", "9", NULL}, environment) == 0);
    CHECK(outcome_of(child) == 9);
    close(file_with("text", "no program"));
    FAILS_WITH(ENOEXEC, execl("text", "text", NULL));
    FAILS_WITH(EACCES, execl(".", ".", NULL));
}

CASE(spawn_tells_why_it_failed) {
    pid_t child;
    CHECK(posix_spawn(&child, "missing", NULL, NULL, (char*[]){"missing", NULL}, environment) == ENOENT);
    CHECK(posix_spawn(&child, program, NULL, NULL, (char*[]){"again", "0", "5", NULL}, environment) == 0);
    CHECK(outcome_of(child) == 5);
}

CASE(vfork_waits_and_shares) {
    static volatile int global;
    volatile int local = 0;
    pid_t child = vfork();
    if (child == 0) {
        global = 1;
        local = 2;
        _exit(3);
    }
    CHECK(global == 1 && local == 2 && outcome_of(child) == 3);
}

CASE(do_not_run_again_when_killed_while_stopped) {
    int ends[2];
    char letter;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        kill(getpid(), SIGSTOP);
        write(ends[1], "x", 1);
        _exit(0);
    }
    CHECK(waitpid(child, NULL, WUNTRACED) == child && kill(child, SIGKILL) == 0 && outcome_of(child) == -SIGKILL);
    CHECK(close(ends[1]) == 0 && read(ends[0], &letter, 1) == 0 && close(ends[0]) == 0);
}

CASE(lose_no_signal_as_they_exec_the_hosts_program) {
    pid_t child;
    for (int round = 0; round < 6; ++round) {
        const int signal = round % 2 == 0 ? SIGTERM : SIGKILL;
        CHECK(posix_spawn(&child, "/bin/sleep", NULL, NULL, (char*[]){"sleep", "20", NULL}, environment) == 0);
        CHECK(kill(child, signal) == 0 && outcome_of(child) == -signal);
    }
    child = fork();
    if (child == 0) {
        sigset_t blocked;
        sigemptyset(&blocked);
        sigaddset(&blocked, SIGTERM);
        CHECK(sigprocmask(SIG_BLOCK, &blocked, NULL) == 0 && kill(getpid(), SIGTERM) == 0);
        execl("/bin/grep", "grep", "-q", "ShdPnd:.*4000$", "/proc/self/status", NULL);
    }
    CHECK(outcome_of(child) == 0);
}

static void* send_late(void* queue) {
    sleep_for(20);
    return (void*)(intptr_t)mq_send(*(mqd_t*)queue, "late", 5, 3);
}

static volatile int notified;

static void note_message(int signal, siginfo_t* info, void* context) {
    notified = info->si_value.sival_int;
}

CASE(use_posix_message_queues) {
    char text[32];
    unsigned priority;
    struct timespec now;
    struct mq_attr attributes = {.mq_maxmsg = 1, .mq_msgsize = sizeof text};
    snprintf(text, sizeof text, "/emucov-test-%d", getpid());
    mqd_t queue = mq_open(text, O_RDWR | O_CREAT | O_EXCL, 0600, &attributes);
    CHECK(queue >= 0 && mq_unlink(text) == 0);
    pthread_t sender = start(send_late, &queue);
    CHECK(mq_receive(queue, text, sizeof text, &priority) == 5 && priority == 3 && strcmp(text, "late") == 0);
    CHECK(join(sender) == NULL && clock_gettime(CLOCK_REALTIME, &now) == 0);
    FAILS_WITH(ETIMEDOUT, mq_timedreceive(queue, text, sizeof text, NULL, &now));

    handle(SIGUSR1, note_message, 0);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_int = 7};
    CHECK(mq_notify(queue, &event) == 0 && mq_send(queue, "", 0, 0) == 0 && notified == 7);
    FAILS_WITH(ETIMEDOUT, mq_timedsend(queue, "", 0, 0, &now));
    CHECK(mq_setattr(queue, &(struct mq_attr){.mq_flags = O_NONBLOCK}, &attributes) == 0);
    CHECK(attributes.mq_flags == 0 && attributes.mq_msgsize == sizeof text && attributes.mq_curmsgs == 1);
    FAILS_WITH(EAGAIN, mq_send(queue, "", 0, 0));
    CHECK(mq_close(queue) == 0);
}

CASE(use_system_v_messages) {
    struct {
        long type;
        char text[8];
    } message = {2, "two"};
    struct msqid_ds status;
    int queue = msgget(IPC_PRIVATE, 0600);
    CHECK(msgsnd(queue, &message, 4, 0) == 0 && msgctl(queue, IPC_STAT, &status) == 0);
    CHECK(status.msg_qnum == 1 && status.msg_lspid == getpid() && status.msg_perm.mode == 0600);
    status.msg_qbytes = 100;
    CHECK(msgctl(queue, IPC_SET, &status) == 0 && msgctl(queue, IPC_STAT, &status) == 0 && status.msg_qbytes == 100);
    FAILS_WITH(ENOMSG, msgrcv(queue, &message, 8, 5, IPC_NOWAIT));
    pid_t child = fork();
    if (child == 0) {
        message.type = 5;
        strcpy(message.text, "five");
        _exit(msgsnd(queue, &message, 5, 0));
    }
    CHECK(msgrcv(queue, &message, 8, 5, 0) == 5 && message.type == 5 && strcmp(message.text, "five") == 0);
    CHECK(outcome_of(child) == 0 && msgctl(queue, IPC_RMID, NULL) == 0);
}

CASE(use_system_v_memory_and_semaphores) {
    struct shmid_ds segment_status;
    struct semid_ds set_status;
    int segment = shmget(IPC_PRIVATE, page + 1, 0600);
    char* bytes = shmat(segment, NULL, 0);
    char* view = shmat(segment, NULL, SHM_RDONLY);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && shmctl(segment, IPC_STAT, &segment_status) == 0);
    CHECK(segment_status.shm_segsz == page + 1 && segment_status.shm_nattch == 2 && segment_status.shm_cpid == getpid());
    FAILS_WITH(EACCES, mprotect(view, page, PROT_READ | PROT_WRITE));

    int set = semget(IPC_PRIVATE, 2, 0600);
    unsigned short values[2] = {4, 0};
    CHECK(semctl(set, 0, SETALL, values) == 0 && semctl(set, 0, GETVAL) == 4 && semctl(set, 0, SETVAL, 6) == 0);
    FAILS_WITH(EAGAIN, semop(set, &(struct sembuf){1, -1, IPC_NOWAIT}, 1));
    FAILS_WITH(EAGAIN, semtimedop(set, &(struct sembuf){1, -1, 0}, 1, &(struct timespec){0, 1000000}));
    pid_t child = fork();
    if (child == 0) {
        bytes[page] = 9;
        _exit(semop(set, &(struct sembuf){1, 1, 0}, 1));
    }
    CHECK(semop(set, &(struct sembuf){1, -1, 0}, 1) == 0 && view[page] == 9 && outcome_of(child) == 0);
    CHECK(semctl(set, 0, GETALL, values) == 0 && values[0] == 6 && values[1] == 0);
    CHECK(semctl(set, 0, IPC_STAT, &set_status) == 0 && set_status.sem_nsems == 2 && set_status.sem_ctime > 0);
    CHECK(semctl(set, 0, IPC_RMID) == 0 && shmdt(view) == 0 && shmdt(bytes) == 0);
    FAILS_WITH(EINVAL, shmdt(bytes));
    FAILS_WITH(EINVAL, shmctl(segment, IPC_STAT, &segment_status));
}

static char* volatile small_block;
static char* volatile large_block;
static volatile struct {
    int by_thread, stop, by_child;
} neighbours;

static void* count_beside_the_child(void* unused) {
    while (!neighbours.stop) {
        neighbours.by_thread = 1;
        sched_yield();
    }
    return NULL;
}

CASE(a_child_of_vfork_may_use_the_heap) {
    pthread_t thread = start(count_beside_the_child, NULL);
    pid_t child = vfork();
    if (child == 0) {
        for (int count = 0; count < 100; ++count) {
            small_block = strcpy(malloc(10000), "from the heap");
        }
        large_block = strcpy(malloc(40 << 20), "from a new mapping");
        neighbours.by_child = 2;
        _exit(0);
    }
    CHECK(outcome_of(child) == 0 && strcmp(small_block, "from the heap") == 0);
    CHECK(strcmp(large_block, "from a new mapping") == 0 && neighbours.by_child == 2);
    free(small_block), free(large_block);
    while (!neighbours.by_thread) {
        sched_yield();
    }
    neighbours.stop = 1;
    join(thread);
}
