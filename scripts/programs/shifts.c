// Gains that running together could misjudge. NEW is set when compiling.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *compute(void *steps) {
    unsigned long state = 1;
    for (long step = 0; step < (long)steps; step++) {
        state = state * 6364136223846793005ul + step;
        __asm__ volatile("" : "+r"(state));
    }
    return NULL;
}

// Scattered reads, each of which waits for the last.
static void walk(size_t bytes) {
    size_t count = bytes / sizeof(unsigned), at = 0;
    volatile unsigned *table = memset(malloc(bytes), 1, bytes);
    for (unsigned long step = 0; step < 25000000; step++) at = ((step * 2654435761u + table[at]) & 0xffffffff) * count >> 32;
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    pthread_t helper;
    if (!strcmp(mode, "cache")) walk(NEW ? 4 << 20 : 12 << 20);
    if (!strcmp(mode, "waiting")) compute((void *)250000000), usleep(NEW ? 0 : 15000);
    if (!strcmp(mode, "threads") && NEW) pthread_create(&helper, NULL, compute, (void *)25000000);
    if (!strcmp(mode, "threads")) compute((void *)(NEW ? 225000000l : 250000000l));
    if (!strcmp(mode, "threads") && NEW) pthread_join(helper, NULL);
    puts("done");
}
