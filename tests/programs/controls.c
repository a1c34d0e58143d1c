// Loops whose bottleneck is known. Usage: controls NAME
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define OPAQUE(x) __asm__ volatile("" : "+r"(x) : : "memory")
#define REPEAT(count, call) for (long round = 0; round < (count); round++) { call; __asm__ volatile("" ::: "memory"); }

enum { SMALL = 1024, DATA = 1 << 18 };
typedef float floats __attribute__((vector_size(16), aligned(4)));
struct node { struct node *next; char padding[56]; };

static float a[SMALL + 16] __attribute__((aligned(64))), b[SMALL + 16] __attribute__((aligned(64)));
static long numbers[SMALL], shared;
static unsigned char data[DATA];
static volatile long sink;
static volatile float float_sink;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static unsigned long next_random(void) {
    static unsigned long state = 88172645463325252ul;
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

static void *huge_pages(long bytes) {
    void *memory = aligned_alloc(2 << 20, (bytes | ((2 << 20) - 1)) + 1);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

// One cycle through all nodes, in an order that no prefetcher follows. `count` is a power of two.
KEPT struct node *link_nodes(long count) {
    struct node *nodes = huge_pages(count * sizeof *nodes);
    for (long i = 0; i < count; i++) nodes[i].next = &nodes[(i * 1664525 + 1013904223) & (count - 1)];
    return nodes;
}

KEPT long chase(struct node *node, long steps) {
    for (long step = 0; step < steps; step++)
        node = node->next;  // CHASE
    return (long)node;
}

KEPT long strided(const int *matrix, long column) {
    long sum = 0;
    for (long row = 0; row < 4096; row++)
        sum += matrix[row * 4096 + column];  // STRIDE
    return sum;
}

KEPT long indexed(const int *table, const unsigned *order) {
    long sum = 0;
    for (long i = 0; i < 1 << 20; i++)
        sum += table[order[i]];  // INDEX
    return sum;
}

KEPT void vector_add(floats *to, const floats *from) {
    for (long i = 0; i < SMALL / 4; i++) to[i] += from[i];
}

KEPT long divide(long value) {
    for (long i = 0; i < SMALL; i++) value = (value + (1l << 60)) / numbers[i];
    return value;
}

KEPT long branchy(void) {
    long sum = 0;
    for (long i = 0; i < DATA; i++)
        if (data[i] >= 128) {  // BRANCH
            sum += data[i];
            __asm__ volatile("" : "+r"(sum));
        }
    return sum;
}

KEPT float dot(long count) {
    float sum = 0;
    for (long i = 0; i < count; i++) sum += a[i] * b[i];  // DOT
    return sum;
}

KEPT float recurrence(long count) {
    float state = 0;
    for (long i = 0; i < count; i++) state = state * 0.5f + a[i];
    return state;
}

KEPT void smear(float *to, const float *from, long count) {
    for (long i = 0; i < count; i++) to[i] = from[i] * 0.5f + 1;
}

KEPT void churn(long size) {
    char *block = malloc(size);  // MALLOC
    OPAQUE(block);
    free(block);  // FREE
    NO_TAIL_CALL;
}

KEPT void copy(long size) {
    memcpy(data, data + size, size);  // COPY
    NO_TAIL_CALL;
}

KEPT long search(void) {
    static char keys[1000][24];
    static const char *volatile wanted = "/api/customers/missing";
    if (!keys[0][0])
        for (int i = 0; i < 1000; i++) strcpy(keys[i], "/api/customers/known");
    long found = 0;
    while (found < 1000 && strcmp(keys[found], wanted)) found++;
    __asm__ volatile("" : "+r"(found));
    return found;
}

KEPT void *contend(void *unused) {
    while (cpu_us() < 150000) REPEAT(10000, pthread_mutex_lock(&lock); shared++; pthread_mutex_unlock(&lock));
    return unused;
}

#ifndef CHASE_MIB
#define CHASE_MIB 256L
#endif

int main(int argc, char **argv) {
    long count = SMALL, size = DATA / 2;
    OPAQUE(count);
    OPAQUE(size);
    for (long i = 0; i < SMALL; i++) a[i] = b[i] = 1, numbers[i] = 3 + i;
#define IS(name) !strcmp(argv[1], name)
    if (IS("dram_chase")) sink = chase(link_nodes(CHASE_MIB << 14), 3000000);
    if (IS("l1_chase")) sink = chase(link_nodes(256), 60000000);
    if (IS("strided") || IS("indexed")) {
        int *matrix = memset(huge_pages(64 << 20), 1, 64 << 20);
        unsigned *order = malloc(4 << 20);
        for (long i = 0; i < 1 << 20; i++) order[i] = next_random() & 0xffffff;
        for (long end = cpu_us() + 300000; IS("strided") && cpu_us() < end;)
            REPEAT(256, sink = strided(matrix, round * 16));
        if (IS("indexed")) REPEAT(30, sink = indexed(matrix, order));
    }
    if (IS("l1_vector")) REPEAT(300000, vector_add((floats *)a, (floats *)b));
    if (IS("misaligned")) REPEAT(500000, vector_add((floats *)(a + 1), (floats *)(b + 1)));
    if (IS("divide")) REPEAT(30000, sink = divide(round));
    if (IS("random") || IS("sorted") || IS("periodic")) {
        for (long i = 0; i < DATA; i++) data[i] = IS("sorted") ? i * 256 / DATA : IS("periodic") && i >= 2048 ? data[i - 2048] : next_random();
        REPEAT(IS("random") ? 150 : 200, sink = branchy());
    }
    if (IS("dot")) REPEAT(200000, float_sink = dot(count));
    if (IS("recurrence")) REPEAT(100000, float_sink = recurrence(count));
    if (IS("smear")) REPEAT(50000, smear(a + 1, a, count));
    if (IS("churn")) REPEAT(1000000, churn(2000 + round % 64));
    if (IS("copy")) REPEAT(60000, copy(size));
    if (IS("search")) REPEAT(80000, search());
    if (IS("one_lock")) contend(NULL);
    if (IS("contention")) {
        pthread_t other;
        pthread_create(&other, NULL, contend, NULL);
        contend(NULL);
        pthread_join(other, NULL);
    }
}
