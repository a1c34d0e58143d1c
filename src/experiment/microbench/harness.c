// Written by fermiscope; valid as C and as C++. Prints a line for each batch:
// variant (0 is the empty loop), iterations, nanoseconds, counter ticks, context switches.
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#ifdef __cplusplus
struct fs_sink {};
template <typename T> static inline void operator,(const T &value, fs_sink) { __asm__ volatile("" : : "r,m"(value) : "memory"); }
#define FS_KEEP(...) ((__VA_ARGS__), fs_sink{})
#else
#define FS_IS_VOID(...) __builtin_types_compatible_p(__typeof__(__VA_ARGS__), void)
#define FS_KEEP(...) __asm__ volatile("" : : "r,m"(__builtin_choose_expr(FS_IS_VOID(__VA_ARGS__), ((void)(__VA_ARGS__), 0), (__VA_ARGS__))) : "memory")
#endif
// The compiler knows nothing about `i`, so work that uses it cannot be done ahead of time.
#define FS_LOOP(name, ...) \
    __attribute__((noinline, aligned(64))) static void name(unsigned long fs_count) { \
        for (unsigned long fs_step = 0; fs_step < fs_count; fs_step++) { \
            unsigned long i = fs_step; \
            __asm__ volatile("" : "+r"(i)); \
            FS_KEEP(__VA_ARGS__); \
        } \
    }

#line 1 "setup"
@0@
#line 1 "harness"
FS_LOOP(fs_empty, i)
FS_LOOP(fs_code, ({
#line 1 "code"
@1@
; }))
FS_LOOP(fs_variant, ({
#line 1 "variant"
@2@
; }))
#line 1 "harness"

static unsigned long fs_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    unsigned long ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

static long fs_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000l + now.tv_nsec;
}

static long fs_switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static long fs_batch(FILE *out, int variant, unsigned long count) {
    void (*loops[])(unsigned long) = {fs_empty, fs_code, fs_variant};
    long switches = fs_switches(), start = fs_now();
    unsigned long ticks = fs_ticks();
    loops[variant](count);
    ticks = fs_ticks() - ticks;
    long elapsed = fs_now() - start;
    if (out) fprintf(out, "%d %lu %ld %lu %ld\n", variant, count, elapsed, ticks, fs_switches() - switches);
    return elapsed;
}

int main(int argc, char **argv) {
    FILE *out = fopen(argv[argc - 1], "w");
    unsigned long counts[] = {1, 1, 1};
    for (int variant = 0; variant < 3; variant++)
        while (fs_batch(NULL, variant, counts[variant]) < 300000 || fs_batch(NULL, variant, counts[variant]) < 300000) counts[variant] *= 2;
    long end = fs_now() + 1000000000l;
    for (int round = 0; round < 12 || (round < 400 && fs_now() < end); round++)
        for (int turn = 0; turn < 3; turn++) {
            int variant = round % 2 ? turn : 2 - turn;
            fs_batch(out, variant, counts[variant]);
        }
    return fclose(out);
}
