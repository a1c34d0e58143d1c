// Sums a matrix by rows and by columns. The arithmetic is the same; the order of memory access is not.
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 4096, ROUNDS = 4 };

__attribute__((noinline)) static long sum_rows(const int *matrix) {
    long sum = 0;
    for (long row = 0; row < SIDE; row++)
        for (long column = 0; column < SIDE; column++)
            sum += matrix[row * SIDE + column];
    return sum;
}

__attribute__((noinline)) static long sum_columns(const int *matrix) {
    long sum = 0;
    for (long column = 0; column < SIDE; column++)
        for (long row = 0; row < SIDE; row++)
            sum += matrix[row * SIDE + column];
    return sum;
}

int main(void) {
    int *matrix = malloc(sizeof(int) * SIDE * SIDE);
    for (long cell = 0; cell < (long)SIDE * SIDE; cell++) matrix[cell] = cell % 7;
    long total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        matrix[round]++;
        total += sum_rows(matrix) + sum_columns(matrix);
    }
    printf("total %ld\n", total);
    free(matrix);
}
