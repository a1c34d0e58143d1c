// Builds or searches an hnswlib index of random vectors.
// Usage: hnsw-bench index FILE VECTORS | hnsw-bench query FILE QUERIES
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "hnswlib/hnswlib.h"

constexpr int kDimensions = 128;

static std::vector<float> random_vector(std::mt19937 &random) {
    std::vector<float> vector(kDimensions);
    for (float &value : vector) value = random() / 4294967296.0f;
    return vector;
}

int main(int argc, char **argv) {
    if (argc != 4) return std::fprintf(stderr, "usage: hnsw-bench index|query FILE COUNT\n"), 2;
    const size_t count = std::stoul(argv[3]);
    hnswlib::L2Space space(kDimensions);
    if (std::string(argv[1]) == "index") {
        std::mt19937 random(1);
        hnswlib::HierarchicalNSW<float> index(&space, count, 16, 40);
        for (size_t label = 0; label < count; label++) index.addPoint(random_vector(random).data(), label);
        index.saveIndex(argv[2]);
        std::printf("indexed %zu\n", count);
    } else {
        std::mt19937 random(2);
        hnswlib::HierarchicalNSW<float> index(&space, argv[2]);
        index.setEf(64);
        size_t checksum = 0;
        for (size_t query = 0; query < count; query++) checksum += index.searchKnn(random_vector(random).data(), 10).top().second;
        std::printf("checksum %zu\n", checksum);
    }
}
