// Preloaded into every process of a heap run, and idle in those without Python. It samples allocations, and tells
// the recorder of each while the thread waits, so that the recorder can read its Python frames from outside.
// Every wait has a limit. When one runs out, the program goes on unsampled, and the result says so.

#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "../mailbox.h"

enum { PLACES = 1 << 17, PROBES = 32, SAMPLES_AT_ONE_INTERVAL = 2000, WIDEST_INTERVAL = 1 << 20, FREES_DUE_NS = 2000000 };
// The mailbox's settings. By the last two the recorder asks a process to walk its objects, and names the walk.
enum { FIRST_INTERVAL, PATIENCE_MS, WALKER, WALK_NAME };

// As `heap.rs` reads it. A size of 0 only reports the frees.
static struct {
    uint64_t sequence, is_leaving, walked_ns, address, size, interval, free_count, frees[WORDS - 7];
} report;

static pthread_mutex_t lock;
static uint64_t patience_ns, reported_at, walk_name;
static atomic_int is_sampling;
// The sampled blocks that are live, and for each place how many of them hash to it.
static void *sampled[PLACES];
static _Atomic uint8_t claims[PLACES];
// `is_inside`: what it allocates now is counted elsewhere, or is ours.
static __thread __attribute__((tls_model("initial-exec"))) struct { int64_t countdown, interval, is_inside; } thread;

// Python's functions, which a process without Python lacks.
#define WEAK __attribute__((weak))
typedef struct {
    void *context, *(*malloc)(void *, size_t), *(*calloc)(void *, size_t, size_t), *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
} Allocator;
extern WEAK int Py_IsInitialized(void), Py_AddPendingCall(int (*)(void *), void *);
extern WEAK void PyMem_GetAllocator(int, Allocator *), PyMem_SetAllocator(int, Allocator *), Py_DecRef(void *), PyErr_Clear(void);
extern WEAK void *Py_BuildValue(const char *, ...), *PyRun_StringFlags(const char *, int, void *, void *, void *);
extern WEAK void *PyImport_ImportModule(const char *), *PyCFunction_NewEx(void *, void *, void *);
extern WEAK void *PyObject_CallMethod(void *, const char *, const char *, ...);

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

// Runs `retainers.py`. NULL if that was ended by what must end the program too.
static void *walk(void) {
    enum { STATEMENTS = 257 };
    static char source[1 << 14], path[PATH_MAX];
    snprintf(path, sizeof path, "%s.py", own_library);
    int file = source[0] ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && read(file, source, sizeof source - 1) >= 0) close(file);
    // The program's handlers would run, and raise, inside our code.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    uint64_t began = now();
    thread.is_inside++;
    snprintf(path, sizeof path, "%s.graph-%d-%llu", own_library, owner, (unsigned long long)walk_name);
    void *names = Py_BuildValue("{sy}", "OUTPUT", path);
    void *outcome = names ? PyRun_StringFlags(source, STATEMENTS, names, names, NULL) : NULL;
    Py_DecRef(names);
    thread.is_inside--;
    report.walked_ns += now() - began;
    walk_name = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return outcome;
}

static int walk_between_statements(void *unused) {
    (void)unused;
    if (!walk_name || !is_sampling) return 0;
    void *outcome = walk();
    Py_DecRef(outcome);
    return outcome ? 0 : -1;
}

static void send_report(void) {
    int saved = errno;
    struct slot *slot;
    for (uint64_t deadline = now() + patience_ns; !(slot = claim_slot()) && now() < deadline;) usleep(50);
    if (slot) memcpy(slot->words, &report, sizeof report);
    if (!slot || !post_and_wait(slot, patience_ns)) give_up("the recorder stopped answering");
    if (mailbox->settings[WALKER] == (uint64_t)owner) {
        int is_asked = walk_name > 0;
        walk_name = mailbox->settings[WALK_NAME], mailbox->settings[WALKER] = 0;
        if (!is_asked && !report.is_leaving) Py_AddPendingCall(walk_between_statements, NULL);
    }
    report.sequence++, report.size = report.free_count = 0, reported_at = now(), errno = saved;
}

// Python is about to free everything, and the last snapshot is to show what the program held until then.
static void *leave(void *self, void *arguments) {
    (void)self, (void)arguments;
    if (is_sampling && take_lock()) {
        report.is_leaving = 1;
        send_report();
        is_sampling = 0;
        pthread_mutex_unlock(&lock);
        if (walk_name) return walk();
    }
    return Py_BuildValue("");
}

static int ask_for_the_exit(void *unused) {
    enum { NO_ARGUMENTS = 4 };
    static struct { const char *name; void *(*call)(void *, void *); int flags; const char *help; } method = {"fermiscope", leave, NO_ARGUMENTS, NULL};
    (void)unused;
    void *module = PyImport_ImportModule("atexit");
    if (!module || !PyObject_CallMethod(module, "register", "N", PyCFunction_NewEx(&method, NULL, NULL))) PyErr_Clear();
    return 0;
}

static void take_sample(void *block, size_t size) {
    static unsigned short seed[3] = {1, 2, 3};
    if (!take_lock()) return;
    // A thread's first countdown was never drawn.
    int is_due = thread.interval || erand48(seed) < -expm1(-(double)size / report.interval);
    for (size_t home = slot_of(block), probe = 0; is_due && is_sampling && probe < PROBES; probe++) {
        if (sampled[(home + probe) % PLACES]) continue;
        sampled[(home + probe) % PLACES] = block, claims[home]++;
        report.address = (uintptr_t)block, report.size = size;
        send_report();
        if (report.sequence % SAMPLES_AT_ONE_INTERVAL == 0 && report.interval < WIDEST_INTERVAL) report.interval *= 2;
        break;
    }
    thread.interval = report.interval;
    thread.countdown = -log1p(-erand48(seed)) * report.interval;
    pthread_mutex_unlock(&lock);
}

static inline void *note(void *block, size_t size) {
    if (!thread.is_inside && (thread.countdown -= size) < 0 && is_sampling && block && size) take_sample(block, size);
    return block;
}

static void forget_sampled(void *block, size_t home) {
    if (!block || !is_sampling || !take_lock()) return;
    for (size_t probe = 0; probe < PROBES; probe++) {
        if (sampled[(home + probe) % PLACES] != block) continue;
        sampled[(home + probe) % PLACES] = NULL, claims[home]--;
        report.frees[report.free_count++] = (uintptr_t)block;
        if (report.free_count == sizeof report.frees / sizeof *report.frees || now() > reported_at + FREES_DUE_NS) send_report();
        break;
    }
    pthread_mutex_unlock(&lock);
}

static inline void forget(void *block) {
    size_t home = slot_of(block);
    if (atomic_load_explicit(&claims[home], memory_order_relaxed)) forget_sampled(block, home);
}

// Small objects come from Python's own pools. Each wrapper's context is the allocator that it wraps.
#define WRAPPED(call, size, ...)                                           \
    Allocator *inner = context;                                            \
    thread.is_inside++;                                                    \
    void *made = inner->call(inner->context, __VA_ARGS__);                 \
    thread.is_inside--;                                                    \
    return note(made, size)

static void *pool_malloc(void *context, size_t size) {
    WRAPPED(malloc, size, size);
}

static void *pool_calloc(void *context, size_t count, size_t size) {
    WRAPPED(calloc, count * size, count, size);
}

static void *pool_realloc(void *context, void *block, size_t size) {
    forget(block);
    WRAPPED(realloc, size, block, size);
}

static void pool_free(void *context, void *block) {
    Allocator *inner = context;
    forget(block);
    inner->free(inner->context, block);
}

// Not before Python has started, as `-X dev` and PYTHONMALLOC have it choose its allocators again.
static atomic_int awaits_python;

static void wrap_pools(void) {
    static Allocator wrapped[3];
    for (int domain = 1; domain < 3; domain++) {
        PyMem_GetAllocator(domain, &wrapped[domain]);
        PyMem_SetAllocator(domain, &(Allocator){&wrapped[domain], pool_malloc, pool_calloc, pool_realloc, pool_free});
    }
    is_sampling = 1;
    Py_AddPendingCall(ask_for_the_exit, NULL);
}

// An older dlsym allocates, and does without.
#define NEXT(name, failure)                                                    \
    static __typeof__(name) *next;                                             \
    static __thread __attribute__((tls_model("initial-exec"))) volatile int is_seeking; \
    if (!next && !is_seeking++) next = dlsym(RTLD_NEXT, #name);                \
    if (!next) return failure

void *malloc(size_t size) {
    NEXT(malloc, NULL);
    if (awaits_python && Py_IsInitialized() && atomic_exchange(&awaits_python, 0)) wrap_pools();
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
    report.sequence = report.size = report.free_count = walk_name = 0;
    if (!join_mailbox()) give_up("it ran in a PID namespace of its own");
}

__attribute__((constructor)) static void start(void) {
    if (!Py_IsInitialized || !PyMem_SetAllocator) return;
    if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared")) {
        note_fault("a Python without the GIL cannot change its allocator");
    } else if (!open_mailbox() || !join_mailbox()) {
        note_fault("it could not reach the recorder");
    } else {
        report.interval = mailbox->settings[FIRST_INTERVAL];
        patience_ns = mailbox->settings[PATIENCE_MS] * UINT64_C(1000000);
        create_lock();
        pthread_atfork(NULL, NULL, start_afresh);
        awaits_python = 1;
    }
}
