// Functions whose calls are known. The argument chooses which of them run.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPIN_STEPS 20000
#include "spin.h"

#define WHOLE __attribute__((noipa))

static volatile long cost_ms = 1, sink;

WHOLE void leaf(void) { SPIN(cost_ms); }

WHOLE void batch(void) {
    for (int call = 0; call < 10; call++) leaf();
    NO_TAIL_CALL;
}

static void (*job)(void) = batch;
static pthread_barrier_t start;

WHOLE void *worker(void *unused) {
    pthread_barrier_wait(&start);
    for (int call = 0; call < 4; call++) job();
    return unused;
}

// Two processes of two threads each: 4 calls of `worker`, 16 of `batch` and 160 of `leaf`.
// A library is loaded only when the second thread is there.
static void family(const char *library) {
    pthread_t thread;
    pid_t child = fork();
    pthread_barrier_init(&start, NULL, 2);
    pthread_create(&thread, NULL, worker, NULL);
#ifndef STATIC
    if (library) job = dlsym(dlopen(library, RTLD_NOW), "batch");
#endif
    worker(NULL);
    pthread_join(thread, NULL);
    if (!child) _exit(0);
    wait(NULL);
}

// At -O3, GCC makes a copy for each constant.
__attribute__((noinline)) static void cloned(long ms) {
    for (long step = 0; step < 100 / ms; step++) sink += step * ms;
    SPIN(ms);
}

static inline __attribute__((always_inline)) void partly_inlined(void) { SPIN(cost_ms); }
static void (*volatile whole_copy)(void) = partly_inlined;

// Its loop begins at its first instruction.
WHOLE void loops_to_start(volatile long *left) {
    while (--*left) {
    }
}

WHOLE void tiny(void) {
    for (int step = 0; step < 8; step++) sink = sink / 7 + step;
}

WHOLE void storm(long calls) {
    for (long call = 0; call < calls; call++) tiny();
    NO_TAIL_CALL;
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "family")) {
        family(words[2]);
    } else if (!strcmp(mode, "exec")) {
        family(NULL);
        execl(words[2], words[2], "idle", NULL);
    } else if (!strcmp(mode, "idle")) {
        cost_ms = 0;
        batch();
    } else if (!strcmp(mode, "clones")) {
        for (int call = 0; call < 50; call++) cloned(1), cloned(2);
    } else if (!strcmp(mode, "doubts")) {
        for (int call = 0; call < 80; call++) whole_copy();
        for (long end = cpu_us() + 80000; cpu_us() < end;) loops_to_start(&(long){100000});
        cost_ms = 0;
        partly_inlined();
    } else if (!strcmp(mode, "storm")) {
        // Run again, it sleeps through most of the time that counting may take.
        if (!fopen("has-run", "wx")) sleep(6);
        for (int call = 0; call < 5; call++) storm(1500000);
    }
    return 0;
}
