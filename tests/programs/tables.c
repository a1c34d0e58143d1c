// Reads of a table of rows: `tables ORDER ROWS [huge]`, where ORDER is scattered, whole or chased.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { WIDTH = 128 };
volatile int sink;

__attribute__((noipa)) int distance(const int *row, const int *other, long width) {
    int sum = 0;
    for (long i = 0; i < width; i++) sum += (row[i] ^ other[i]) >> 1; // distance
    return sum;
}

__attribute__((noipa)) long chase(const int *table, long steps) {
    long at = 0;
    while (steps--) at = table[at];
    return at;
}

int main(int argc, char **argv) {
    unsigned long rows = atol(argv[2]), bytes = rows * WIDTH * sizeof(int), random = 1;
    int *table = aligned_alloc(2 << 20, bytes + (2 << 20));
    madvise(table, bytes, argc > 3 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    memset(table, 0, bytes);
    for (long i = 0; !strcmp(argv[1], "whole") && i < 60; i++) sink = distance(table, table + rows * WIDTH / 2, rows * WIDTH / 2);
    if (!strcmp(argv[1], "chased")) sink = chase(table, 200000000);
    for (long left = strcmp(argv[1], "scattered") ? 0 : rows > 1000 ? 3000000 : 15000000; left; left--) {
        random = random * 6364136223846793005 + 1;
        sink = distance(table, table + ((random >> 32) * rows >> 32) * WIDTH, WIDTH);
    }
}
