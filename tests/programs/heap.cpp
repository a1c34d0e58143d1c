// A constant 8 MB table, a smaller container that keeps growing, and a loop that allocates and frees.
// With an argument it then leaks, frees wrongly, and does not grow.
#include <list>
#include <vector>

static void *volatile escape;

int main(int argc, char **) {
    std::vector<char> table(8'000'000, 1);  // TABLE
    std::vector<long> history;
    for (long step = 0; step < 50'000; step++) {
        if (argc == 1) history.push_back(step);  // GROW
        std::vector<char> scratch(64);  // CHURN
        escape = scratch.data();
    }
    if (argc > 1) {
        for (int i = 0; i < 3; i++) escape = new std::vector<int>(25);  // LEAK
        int *volatile numbers = new int[4];
        delete numbers;  // MISMATCH
    }
    escape = table.data();
    escape = nullptr;
}
