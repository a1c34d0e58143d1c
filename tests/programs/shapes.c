// Programs of the shapes that profilers get wrong. Usage: shapes NAME
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

KEPT void in_main(void) { SPIN(200); }
KEPT void in_child(void) { SPIN(200); }
KEPT void *in_thread(void *unused) { SPIN(200); return unused; }
KEPT void in_handler(int unused) { SPIN(200); }
KEPT void warm_up(void) { SPIN(100); }
KEPT void serve(void) { for (;;) SPIN(100); }
static inline __attribute__((always_inline)) void inlined_work(void) { SPIN(200); }

KEPT void with_frame_of(int bytes) {
    volatile char frame[bytes];
    for (int i = 0; i < bytes; i++) frame[i] = 0;
    in_main();
    frame[1] = frame[0];
}

KEPT void read_zeros(void) {
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    for (long end = cpu_us() + 400000; cpu_us() < end;)
        if (read(zeros, buffer, sizeof buffer) < 0) abort();
}

KEPT void run_generated_code(void) {
#ifdef __x86_64__
    static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const unsigned count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx JS:*render <b> app.js:12\n", (long)code, sizeof count_down);
    fclose(map);
    puts(path);
    for (long end = cpu_us() + 200000; cpu_us() < end;) ((void (*)(long))code)(1000000);
}

int main(int argc, char **argv) {
    const char *shape = argv[1];
    if (!strcmp(shape, "family")) {
        pthread_t thread;
        if (!fork()) in_child(), _exit(0);
        pthread_create(&thread, NULL, in_thread, NULL);
        in_main();
        pthread_join(thread, NULL);
        wait(NULL);
    } else if (!strcmp(shape, "frame")) {
        with_frame_of(atoi(argv[2]));
    } else if (!strcmp(shape, "environment")) {
        char on_stack[200];
        snprintf(on_stack, sizeof on_stack, "%s MODE=%s", getenv("API_TOKEN"), getenv("MODE"));
        in_main();
        puts(on_stack);
    } else if (!strcmp(shape, "signal")) {
        signal(SIGUSR1, in_handler);
        raise(SIGUSR1);
    } else if (!strcmp(shape, "sleepy")) {
        in_main();
        usleep(600000);
    } else if (!strcmp(shape, "syscalls")) {
        warm_up();
        read_zeros();
    } else if (!strcmp(shape, "inlined")) {
        inlined_work();
    } else if (!strcmp(shape, "jit")) {
        run_generated_code();
    } else if (!strcmp(shape, "server")) {
        warm_up();
        serve();
    } else if (!strcmp(shape, "stubborn")) {
        // Ignores gentle signals, and leaves a child in a session of its own.
        signal(SIGTERM, SIG_IGN);
        signal(SIGVTALRM, SIG_IGN);
        if (!fork()) for (setsid();;) pause();
        in_main();
        close(creat("started", 0644));
        for (;;) pause();
    }
}
