// A thread for each task of 0.4 ms. The tasks take three quarters of the time.
#include <pthread.h>

#define SPIN_STEPS 20000
#include "spin.h"

#define SPIN_US(us)                                               \
    for (long end = cpu_us() + (us); cpu_us() < end;)             \
        for (int i = 0; i < SPIN_STEPS; i++) __asm__ volatile("")

KEPT static void *in_task(void *unused) {
    SPIN_US(420); // task
    return unused;
}

KEPT static void in_main(void) {
    SPIN_US(140);
}

int main(void) {
    for (int task = 0; task < 1500; task++) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_task, NULL);
        pthread_join(thread, NULL);
        in_main();
    }
}
