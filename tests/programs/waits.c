// Programs that wait, each in a known place for a known time. Any interrupted or short call is a failure.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPIN_STEPS 2000000
#include "spin.h"

#define CHECK(holds) ((holds) ? (void)0 : (perror(#holds), exit(9)))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t meeting;
static int hold_us = 200000;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static pthread_t start(void *(*body)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
    return thread;
}

KEPT void *idle_worker(void *unused) {
    pthread_mutex_lock(&queue);
    for (;;) pthread_cond_wait(&has_work, &queue); // idle
    return unused;
}

KEPT void *hold_lock(void *unused) {
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&meeting);
    CHECK(usleep(hold_us) == 0); // holding
    pthread_mutex_unlock(&first);
    return unused;
}

// Prints the share that each part really took, as a busy machine stretches the computing.
KEPT void *mixed(void *unused) {
    // A frame of unknown size, which only its frame pointer can be unwound from.
    volatile size_t count = 5;
    struct epoll_event *events = alloca(count * sizeof *events);
    int poller = epoll_create1(0);
    double at[5] = {now_ms()};
    SPIN(400); // computing
    at[1] = now_ms();
    CHECK(usleep(300000) == 0); // sleeping
    at[2] = now_ms();
    start(hold_lock);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(&first); // locking
    at[3] = now_ms();
    for (int i = 0; i < 10; i++) CHECK(epoll_wait(poller, events, 1, 10) == 0); // polling
    at[4] = now_ms();
    for (int i = 0; i < 4; i++) printf("%.1f ", 100 * (at[i + 1] - at[i]) / (at[4] - at[0]));
    return unused;
}

KEPT void *delegate(void *unused) {
    mixed(unused);
    NO_TAIL_CALL;
    return unused;
}

KEPT void *forwards(void *unused) {
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(&second); // forwards
    NO_TAIL_CALL;
    return unused;
}

KEPT void *backwards(void *unused) {
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(&first); // backwards
    NO_TAIL_CALL;
    return unused;
}

KEPT void *compute(void *unused) {
    SPIN(250); // competing
    return unused;
}

KEPT void *compute_briefly(void *unused) {
    SPIN(20);
    return unused;
}

static volatile sig_atomic_t signals;
static void count_signal(int number) { signals += number != 0; }

// Enters calls that a pause could break, as often as it can.
KEPT int fragile(void) {
    static char block[1 << 20];
    int poller = epoll_create1(0), ends[2], sent = 0;
    struct epoll_event event;
    struct timespec instant = {0, 20000};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (fork() == 0) {
        close(ends[0]);
        for (long got; (got = recv(ends[1], block, sizeof block, MSG_WAITALL));) CHECK(got == sizeof block);
        _exit(0);
    }
    signal(SIGRTMIN, count_signal);
    prctl(PR_SET_TIMERSLACK, 1);
    for (double end = now_ms() + 1000; now_ms() < end; sent += 20) {
        for (int i = 0; i < 20; i++) CHECK(epoll_pwait2(poller, &event, 1, &instant, NULL) == 0 && raise(SIGRTMIN) == 0);
        CHECK(write(ends[0], block, sizeof block) == sizeof block);
    }
    close(ends[0]);
    int status;
    CHECK(wait(&status) > 0 && status == 0 && signals == sent);
    // However little CPU time those calls took, the run has samples to spare.
    SPIN(300);
    return 7;
}

KEPT void slow_peer(void) {
    int ends[2];
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (fork() == 0) {
        usleep(300000);
        CHECK(write(ends[1], "x", 1) == 1);
        usleep(200000);
        _exit(0);
    }
    CHECK(read(ends[0], &byte, 1) == 1); // receiving
    CHECK(wait(NULL) > 0); // reaping
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    // Lets a test attach where Yama would allow only an ancestor to.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_barrier_init(&meeting, NULL, 2);
    if (!strcmp(mode, "private")) prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(mode, "fragile")) return fragile();
    for (int i = 0; i < (count > 2 ? atoi(words[2]) : 0); i++) start(idle_worker);
    if (!strcmp(mode, "mixed")) mixed(NULL);
    if (!strcmp(mode, "delegated")) pthread_join(start(delegate), NULL);
    if (!strcmp(mode, "alone")) compute(NULL);
    if (!strcmp(mode, "peer")) slow_peer();
    if (!strcmp(mode, "private")) pause();
    if (!strcmp(mode, "contended")) {
        hold_us = 800000;
        start(hold_lock);
        pthread_barrier_wait(&meeting);
        pthread_mutex_lock(&first);
    }
    if (!strcmp(mode, "throng")) {
        pthread_t threads[200];
        for (int i = 0; i < 200; i++) threads[i] = start(compute_briefly);
        for (int i = 0; i < 200; i++) pthread_join(threads[i], NULL);
    }
    if (!strcmp(mode, "serve"))
        for (;;) compute(NULL);
    if (!strcmp(mode, "deadlock")) {
        start(backwards);
        pthread_join(start(forwards), NULL); // joining
    }
    if (!strcmp(mode, "crowded")) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        start(compute);
        start(compute);
        compute(NULL);
    }
    return 0;
}
