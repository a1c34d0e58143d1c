// A thread that takes no signal, as a new one does not, waits for the core on which the main thread works.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "spin.h"

static volatile int is_done;

static void *wait_for_the_core(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    // It has the core whenever the main thread stands still for a sample. With enough of that it would be unseen.
    while (!is_done && cpu_us() < 10000) sched_yield();
    return unused;
}

int main(void) {
    cpu_set_t core;
    pthread_t thread;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    pthread_create(&thread, NULL, wait_for_the_core, NULL);
    SPIN(400); // hot
    is_done = 1;
    // Any other work would keep it from ending.
    pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){0});
}
