// A fixed amount of arithmetic: STEPS is set when compiling.
#include <stdio.h>

int main(void) {
    unsigned long state = 1;
    for (long step = 0; step < STEPS; step++) {
        state = state * 6364136223846793005ul + step;
        __asm__ volatile("" : "+r"(state));
    }
    puts("done");
}
