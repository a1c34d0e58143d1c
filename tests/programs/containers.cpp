// Sorts through templates for 300 ms of CPU time.
#include <algorithm>
#include <vector>

#include "spin.h"

namespace shop {
template <typename T> struct Ledger {
    std::vector<T> entries;

    KEPT void settle(unsigned seed) {
        entries.resize(20000);
        for (T &entry : entries) entry = seed = seed * 1664525 + 1013904223;
        std::sort(entries.begin(), entries.end());  // SORT
    }
};
}  // namespace shop

int main() {
    shop::Ledger<unsigned> ledger;
    for (unsigned seed = 0; cpu_us() < 300000; seed++) ledger.settle(seed);
}
