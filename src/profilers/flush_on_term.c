// Preloaded for a run with a planned end: has heaptrack, gperftools or gprof write its capture when SIGTERM arrives.
// A program that handles SIGTERM itself replaces this handler, and writes the capture when it exits.
//
// None of the three may be called from a signal handler, so the call is guarded. A thread of our own could make it
// safely, but would slow the malloc of a program that has no other, and so change the profile.
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

extern void heaptrack_stop(void) __attribute__((weak));
extern void ProfilerStop(void) __attribute__((weak));
extern void _mcleanup(void) __attribute__((weak));

// Writing takes milliseconds. Longer means that the signal came while this thread held a lock that the profiler needs.
enum { PATIENCE_S = 1 };

static pid_t profiled;
static atomic_flag has_begun = ATOMIC_FLAG_INIT;

static void handle(int number, void (*handler)(int)) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, handler);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static void terminate(int unused) {
    (void)unused;
    handle(SIGTERM, SIG_DFL);
    raise(SIGTERM);
}

static void flush(int number) {
    // A forked child would write its copy of the samples into its parent's file.
    if (getpid() == profiled) {
        if (atomic_flag_test_and_set(&has_begun)) return;
        alarm(PATIENCE_S);
        handle(SIGALRM, terminate);
        if (heaptrack_stop) heaptrack_stop();
        else if (ProfilerStop) ProfilerStop();
        else if (_mcleanup) _mcleanup();
    }
    terminate(number);
}

// This library is the first to be preloaded, and so starts after the profiler.
__attribute__((constructor)) static void install(void) {
    profiled = getpid();
    // gperftools holds a lock while it takes a sample, so SIGTERM waits for that.
    struct sigaction sampling;
    sigaction(SIGPROF, NULL, &sampling);
    sigaddset(&sampling.sa_mask, SIGTERM);
    sigaction(SIGPROF, &sampling, NULL);
    signal(SIGTERM, flush);
}
