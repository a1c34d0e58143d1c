// Calls `leaf` 1,000 times in main, 2,000 in a thread and 4,000 in a forked child, and `fib` 177 times.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

KEPT void leaf(void) { NO_TAIL_CALL; }

KEPT int fib(int n) {
    int result = n < 2 ? n : fib(n - 1) + fib(n - 2);
    __asm__ volatile("" : "+r"(result));
    return result;
}

KEPT void *repeat(void *count) {
    for (long i = 0; i < (long)count; i++) leaf();  // LEAF
    return 0;
}

int main(int argc, char **argv) {
    pthread_t thread;
    repeat((void *)1000);
    pthread_create(&thread, 0, repeat, (void *)2000);
    pthread_join(thread, 0);
    if (!fork()) repeat((void *)4000), _exit(0);
    wait(0);
    return fib(9 + argc) != 55;
}
