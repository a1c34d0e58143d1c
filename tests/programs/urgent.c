// Exits with 0 only if its own use of SIGURG, and a wait that follows a long system call, are as they are unprofiled.
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "spin.h"

static volatile int signals;

static void count(int number) {
    signals += number == SIGURG;
}

KEPT static void work(void) {
    SPIN(250); // hot
}

int main(void) {
    static char noise[4 << 20];
    struct epoll_event event;
    int events = epoll_create1(0);
    if (signal(SIGURG, count) != SIG_DFL) return 1;
    for (int round = 0; round < 20; round++) {
        if (getrandom(noise, sizeof noise, 0) != sizeof noise) return 2;
        if (epoll_wait(events, &event, 1, 1)) return 3;
    }
    work();
    raise(SIGURG);
    if (signal(SIGURG, SIG_DFL) != count || signals != 1) return 4;
    work();
}
