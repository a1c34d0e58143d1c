// Preloaded into every process of a run. At each tick of the kernel's clock that finds a thread on a CPU, the thread
// posts its registers in the mailbox, and stands still while the recorder reads its stacks.
//
// A timer of a thread's own CPU time fires as that thread returns to its code, and so interrupts no system call. Its
// signal is one that is ignored by default, and the program's own handler for that gets all but ours.

#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#include "../../runtimes/mailbox.h"

enum { PATIENCE_NS = 2000000000 };
// The mailbox's settings, and the words of a post.
enum { TICK_NS, PERIOD_NS };
enum { CPU_NS, PC, REGISTERS };

static pthread_key_t at_thread_end;
static struct sigaction programs;
static __thread __attribute__((tls_model("initial-exec"))) struct { int timer; uint64_t posted_ns; } thread;

#define NEXT(name)                             \
    static __typeof__(name) *next;             \
    if (!next) next = dlsym(RTLD_NEXT, #name)

static uint64_t cpu_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

// In the order of DWARF.
static void copy_registers(struct slot *slot, const mcontext_t *saved) {
#ifdef __x86_64__
    static const char ORDER[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (unsigned at = 0; at < sizeof ORDER; at++) slot->words[REGISTERS + at] = saved->gregs[(int)ORDER[at]];
    slot->words[PC] = saved->gregs[REG_RIP];
#else
    for (int at = 0; at < 31; at++) slot->words[REGISTERS + at] = saved->regs[at];
    slot->words[REGISTERS + 31] = saved->sp, slot->words[PC] = saved->pc;
#endif
}

// The time of a tick that finds no room goes to the thread's next sample.
static void post(const mcontext_t *saved) {
    uint32_t door = mailbox->door;
    if (door == CLOSED) thread.posted_ns = cpu_time();
    struct slot *slot = door == OPEN ? claim_slot() : NULL;
    if (!slot) return;
    uint64_t used = cpu_time() - thread.posted_ns, tick = mailbox->settings[TICK_NS];
    // A thread's first sample stands for a whole tick, as most threads that are shorter get none.
    slot->words[CPU_NS] = !thread.posted_ns && used < tick ? tick : used;
    copy_registers(slot, saved);
    // Nobody waits again until the recorder shows that it is alive.
    if (!post_and_wait(slot, PATIENCE_NS)) mailbox->door = BUSY;
    thread.posted_ns = cpu_time();
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &mailbox) {
        int saved = errno;
        post(&((ucontext_t *)context)->uc_mcontext);
        errno = saved;
    } else if (programs.sa_handler != SIG_DFL && programs.sa_handler != SIG_IGN) {
        if (programs.sa_flags & SA_SIGINFO) programs.sa_sigaction(number, info, context);
        else programs.sa_handler(number);
    }
}

// The child of a vfork shares our variables, and is not their owner.
int sigaction(int number, const struct sigaction *wanted, struct sigaction *before) {
    NEXT(sigaction);
    if (number != SIGURG || getpid() != owner) return next(number, wanted, before);
    struct sigaction known = programs;
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    if (wanted) programs = *wanted, ours.sa_mask = wanted->sa_mask;
    // A runtime's own sampler, if it came in between, would lose the innermost frame.
    sigaddset(&ours.sa_mask, SIGPROF);
    if (before) *before = known;
    return wanted ? next(number, &ours, NULL) : 0;
}

void (*signal(int number, void (*handler)(int)))(int) {
    NEXT(signal);
    struct sigaction wanted = {.sa_handler = handler}, before;
    if (number != SIGURG) return next(number, handler);
    return sigaction(number, &wanted, &before) ? SIG_ERR : before.sa_handler;
}

static void start_timer(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, .sigev_value.sival_ptr = &mailbox};
    // The C libraries have no one name for the thread's id, which follows `sigev_notify`.
    (&event.sigev_notify)[1] = syscall(SYS_gettid);
    uint64_t period = mailbox->settings[PERIOD_NS];
    struct itimerspec times = {{period / 1000000000, period % 1000000000}, {0, 1}};
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGURG);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread.timer)) {
        note_fault("it could not create a timer");
        return;
    }
    syscall(SYS_timer_settime, thread.timer, 0, &times, NULL);
    pthread_setspecific(at_thread_end, &thread);
}

static void end_timer(void *unused) {
    (void)unused;
    syscall(SYS_timer_delete, thread.timer);
}

struct start {
    void *(*routine)(void *), *argument;
};

// Both end in a jump, and so are on none of the program's stacks.
static void *run_thread(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    start_timer();
    return start.routine(start.argument);
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    NEXT(pthread_create);
    struct start *start = owner ? malloc(sizeof *start) : NULL;
    if (!start) return next(id, attributes, routine, argument);
    *start = (struct start){routine, argument};
    return next(id, attributes, run_thread, start);
}

static void after_fork(void) {
    int saved = errno;
    thread.posted_ns = 0;
    pthread_setspecific(at_thread_end, NULL);
    if (join_mailbox()) start_timer();
    errno = saved;
}

// musl has the one and glibc the other, and one build of this library must load into both.
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

__attribute__((constructor)) static void start(void) {
    int saved = errno;
    if (open_mailbox() && !pthread_key_create(&at_thread_end, end_timer)) {
        struct sigaction inherited;
        sigaction(SIGURG, NULL, &inherited);
        if (join_mailbox()) {
            int (*at_fork)(void (*)(void), void (*)(void), void (*)(void), void *) = __register_atfork;
            if (!at_fork) at_fork = dlsym(RTLD_DEFAULT, "pthread_atfork");
            at_fork(NULL, NULL, after_fork, NULL);
            sigaction(SIGURG, &inherited, NULL);
            // After an exec, the earlier program's time has been posted.
            thread.posted_ns = cpu_time() > mailbox->settings[TICK_NS] ? cpu_time() : 0;
            start_timer();
        }
    }
    errno = saved;
}
