// Preloaded beside a heap profiler. It marks forks, and gives each of a command's programs its own files.
#define _GNU_SOURCE
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../../runtimes/agent.h"

#define OUTPUT "DUMP_HEAPTRACK_OUTPUT"

extern void heaptrack_stop(void) __attribute__((weak));
extern void HeapProfilerStart(const char *) __attribute__((weak));
extern void HeapProfilerStop(void) __attribute__((weak));
extern int MallocHook_AddNewHook(void (*)(const void *, size_t)) __attribute__((weak));
extern int MallocHook_AddDeleteHook(void (*)(const void *)) __attribute__((weak));

static char prefix[PATH_MAX], program[PATH_MAX];
static int has_started;

// heaptrack takes itself out of the environment as it starts.
int unsetenv(const char *name) {
    if (!has_started && (!strcmp(name, "LD_PRELOAD") || !strcmp(name, OUTPUT))) return 0;
    return ((int (*)(const char *))dlsym(RTLD_NEXT, "unsetenv"))(name);
}

static const char *own_file(char *name, const char *ending) {
    return snprintf(name, PATH_MAX, "%s%d%s", prefix, getpid(), ending) < PATH_MAX ? name : "";
}

// gperftools holds a lock while it records a block, and the child of a fork at that moment would wait for it for ever.
// So the two take turns. Each waits for a limited time, as the other may need a lock of the program's to finish.
static const uint64_t PATIENCE_NS = 1000000000;
static atomic_int recording, forking;
static __thread __attribute__((tls_model("initial-exec"))) int is_forking;

static void before_free(const void *block) {
    (void)block;
    recording++;
    if (!forking || is_forking) return;
    for (uint64_t deadline = now() + PATIENCE_NS; forking && now() < deadline; recording++) {
        recording--;
        sched_yield();
    }
}

static void after_free(const void *block) { (void)block; recording--; }
static void before_allocation(const void *block, size_t size) { (void)size; before_free(block); }
static void after_allocation(const void *block, size_t size) { (void)size; after_free(block); }

static void before_fork(void) {
    is_forking = 1;
    forking++;
    for (uint64_t deadline = now() + PATIENCE_NS; recording > 0 && now() < deadline;) sched_yield();
}

static void after_fork(void) { is_forking = 0; forking--; }

// Neither profiler can follow a fork, and gperftools would write over its parent's files.
// The mark is removed again if an `exec` comes next.
static void mark_fork(void) {
    char name[PATH_MAX];
    is_forking = forking = recording = 0;
    if (HeapProfilerStop) HeapProfilerStop();
    if (symlink(program, own_file(name, ".forked"))) note_fault("a fork that it cannot follow could not be marked");
}

// Its own HEAPPROFILE gives all children of bash one name, and leaves a byte in the environment that is not text.
static void start_gperftools(const char *file) {
    // Hooks run in the order in which they were added.
    MallocHook_AddNewHook(before_allocation), MallocHook_AddDeleteHook(before_free);
    HeapProfilerStart(file);
    MallocHook_AddNewHook(after_allocation), MallocHook_AddDeleteHook(after_free);
    recording = 0;
}

__attribute__((constructor)) static void start(void) {
    const char *output = getenv("FERMISCOPE_HEAP_FILES");
    // Any call of the allocator starts heaptrack.
    free(NULL);
    has_started = 1;
    if (!output) return;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
        note_fault("it cannot tell its program without /proc");
        return;
    }
    snprintf(prefix, sizeof prefix, "%s", output);
    char name[PATH_MAX], moved[PATH_MAX], ending[40];
    unlink(own_file(name, ".forked"));
    pthread_atfork(before_fork, after_fork, mark_fork);

    // After an `exec` the next program would write into the same file.
    snprintf(ending, sizeof ending, ".%" PRIu64 "%s", now(), heaptrack_stop ? ".raw" : "");
    if (heaptrack_stop) {
        if (rename(own_file(name, ""), own_file(moved, ending))) note_fault("heaptrack could not create its file");
    } else if (HeapProfilerStart && MallocHook_AddNewHook && MallocHook_AddDeleteHook) {
        start_gperftools(own_file(name, ending));
    }
}
