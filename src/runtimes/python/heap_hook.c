// Preloaded into every process of a heap run, and idle in those without Python. It samples allocations, and tells
// the recorder of each while the thread waits, so that the recorder can read its Python frames from outside.
// Every wait has a limit. When one runs out, the program goes on unsampled, and the result says so.

#define _GNU_SOURCE
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "../agent.h"

enum { SLOTS = 1 << 17, PROBES = 32, MOST_FREES = 1024, SAMPLES_AT_ONE_INTERVAL = 2000, WIDEST_INTERVAL = 1 << 20 };

// As `heap.rs` reads it. A size of 0 only reports the frees.
static struct {
    uint64_t pid, tid, sequence, is_ready, address, size, interval, free_count, frees[MOST_FREES];
} report;

static pthread_mutex_t lock;
static uint64_t patience_ns;
static atomic_int is_sampling;
static struct sockaddr_un recorder = {.sun_family = AF_UNIX};
static int (*is_initialized)(void);
// The sampled blocks that are live, and for each slot how many of them hash to it.
static void *sampled[SLOTS];
static _Atomic uint8_t claims[SLOTS];
static __thread __attribute__((tls_model("initial-exec"))) struct { int64_t countdown, interval; } thread;

static size_t slot_of(void *block) {
    return ((uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15)) >> 47;
}

static void give_up(const char *why) {
    is_sampling = 0;
    note_fault(why);
}

// False also for a signal handler that allocates while its own thread holds the lock.
static int take_lock(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    // Longer than the holder waits for the recorder.
    deadline.tv_sec += 1 + 2 * patience_ns / 1000000000;
    int error = pthread_mutex_timedlock(&lock, &deadline);
    if (error == ETIMEDOUT) give_up("a thread never left malloc");
    return !error;
}

// A system call on a socket with a time-out, made again until the deadline. The last attempt starts after it, so that
// a process that was itself stopped for a while does not blame the recorder.
static long patiently(uint64_t deadline, long call, int channel, void *buffer, size_t length, int flags) {
    for (;;) {
        int is_last = now() > deadline;
        long result = syscall(call, channel, buffer, length, flags, NULL, 0);
        if (result >= 0 || (errno != EINTR && errno != EAGAIN) || is_last) return result;
    }
}

// A connection of its own each time, as the program may close any descriptor. Raw calls cannot be cancelled.
static void send_report(void) {
    int saved = errno, channel = syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval attempt = {.tv_usec = 100000};
    uint64_t deadline = now() + patience_ns;
    char end;
    report.pid = getpid(), report.tid = syscall(SYS_gettid), report.is_ready = is_initialized();
    long length = sizeof report - (MOST_FREES - report.free_count) * sizeof *report.frees;
    if (setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &attempt, sizeof attempt) ||
        setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &attempt, sizeof attempt)) {
        note_fault("samples were lost, as it could open no socket");
    } else if (patiently(deadline, SYS_connect, channel, &recorder, sizeof recorder, 0) ||
               patiently(deadline, SYS_sendto, channel, &report, length, MSG_NOSIGNAL) != length ||
               patiently(deadline, SYS_read, channel, &end, 1, 0) < 0) {
        if (now() > deadline) give_up("the recorder stopped answering");
        else note_fault("samples were lost on the way to the recorder");
    }
    syscall(SYS_close, channel);
    report.sequence++, report.size = report.free_count = 0, errno = saved;
}

static void take_sample(void *block, size_t size) {
    static unsigned short seed[3] = {1, 2, 3};
    if (!take_lock()) return;
    // A thread's first countdown was never drawn.
    int is_due = thread.interval || erand48(seed) < -expm1(-(double)size / report.interval);
    for (size_t home = slot_of(block), probe = 0; is_due && is_sampling && probe < PROBES; probe++) {
        if (sampled[(home + probe) % SLOTS]) continue;
        sampled[(home + probe) % SLOTS] = block, claims[home]++;
        report.address = (uintptr_t)block, report.size = size;
        send_report();
        if (report.sequence % SAMPLES_AT_ONE_INTERVAL == 0 && report.interval < WIDEST_INTERVAL) report.interval *= 2;
        break;
    }
    thread.interval = report.interval;
    thread.countdown = -log1p(-erand48(seed)) * report.interval;
    pthread_mutex_unlock(&lock);
}

static void *note(void *block, size_t size) {
    if (is_sampling && block && size && (thread.countdown -= size) < 0) take_sample(block, size);
    return block;
}

static void forget(void *block) {
    size_t home = slot_of(block);
    if (!block || !atomic_load_explicit(&claims[home], memory_order_relaxed) || !is_sampling || !take_lock()) return;
    for (size_t probe = 0; probe < PROBES; probe++) {
        if (sampled[(home + probe) % SLOTS] != block) continue;
        sampled[(home + probe) % SLOTS] = NULL, claims[home]--;
        report.frees[report.free_count++] = (uintptr_t)block;
        if (report.free_count == MOST_FREES) send_report();
        break;
    }
    pthread_mutex_unlock(&lock);
}

// An older dlsym allocates, and does without.
#define NEXT(name, failure)                                                    \
    static __typeof__(name) *next;                                             \
    static __thread __attribute__((tls_model("initial-exec"))) volatile int is_seeking; \
    if (!next && !is_seeking++) next = dlsym(RTLD_NEXT, #name);                \
    if (!next) return failure

void *malloc(size_t size) {
    NEXT(malloc, NULL);
    return note(next(size), size);
}

void *calloc(size_t count, size_t size) {
    NEXT(calloc, NULL);
    return note(next(count, size), count * size);
}

void *realloc(void *block, size_t size) {
    NEXT(realloc, NULL);
    forget(block);
    return note(next(block, size), size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    NEXT(aligned_alloc, NULL);
    return note(next(alignment, size), size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    NEXT(posix_memalign, ENOMEM);
    int error = next(block, alignment, size);
    if (!error) note(*block, size);
    return error;
}

void free(void *block) {
    NEXT(free, );
    forget(block);
    next(block);
}

static void create_lock(void) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&lock, &kind);
}

// What a child inherits is its parent's to account for.
static void start_afresh(void) {
    create_lock();
    memset(sampled, 0, sizeof sampled);
    memset(claims, 0, sizeof claims);
    report.sequence = report.size = report.free_count = 0;
}

__attribute__((constructor)) static void start(void) {
    void (*get_allocator)(int, void *) = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    void (*set_allocator)(int, void *) = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    // INTERVAL,PATIENCE_MS,SOCKET
    char *settings = getenv("FERMISCOPE_HEAP"), *path;
    if (!settings || !get_allocator || !set_allocator) return;
    if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared")) {
        note_fault("a Python without the GIL cannot change its allocator");
        return;
    }
    report.interval = strtoul(settings, &settings, 10);
    patience_ns = strtoul(settings + 1, &path, 10) * UINT64_C(1000000);
    create_lock();
    strncpy(recorder.sun_path, path + 1, sizeof recorder.sun_path - 1);
    pthread_atfork(NULL, NULL, start_afresh);
    // Small objects would come from Python's own pools, and not from malloc.
    enum { RAW, MEMORY, OBJECTS };
    void *allocator[5];
    get_allocator(RAW, allocator);
    set_allocator(MEMORY, allocator);
    set_allocator(OBJECTS, allocator);
    is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    is_sampling = is_initialized != NULL;
}
