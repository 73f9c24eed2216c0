// How fast this machine turns rows of mapped uint16 token files into int64 batches, in a random
// order that is known beforehand.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>
#include <span>
#include <thread>
#include <vector>

namespace {

constexpr size_t kLineTokens = 32;  // One cache line of a file.
constexpr size_t kPrefetchRows = 2;

using Row = const uint16_t*;

// The mapping lives until the program ends.
std::span<const uint16_t> mapped_tokens(const char* path) {
  const int file = open(path, O_RDONLY);
  const size_t bytes = file < 0 ? 0 : std::filesystem::file_size(path);
  void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
  if (data == MAP_FAILED) {
    std::cerr << "token_gather: cannot map " << path << "\n";
    std::exit(1);
  }
  close(file);
  return {static_cast<Row>(data), bytes / sizeof(uint16_t)};
}

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void gather(std::span<const Row> rows, size_t length, int64_t* __restrict out) {
  for (size_t i = 0; i < rows.size(); ++i, out += length) {
    const Row row = rows[i];
    const Row ahead = rows[std::min(i + kPrefetchRows, rows.size() - 1)];
    for (size_t line = 0; line < length; line += kLineTokens) {
      __builtin_prefetch(ahead + line);
      for (size_t at = 0; at < kLineTokens; ++at) out[line + at] = row[line + at];
    }
  }
  asm volatile("" : : "r"(out) : "memory");  // Nothing reads the batch, but it must be written.
}

}  // namespace

int main(int argc, char** argv) {
  const auto number = [&](int i) -> size_t {
    return i < argc ? std::strtoull(argv[i], nullptr, 10) : 0;
  };
  const size_t length = number(1);
  const size_t batch_rows = number(2);
  const size_t steps = number(3);
  const size_t thread_count = number(4);
  if (argc < 7 || argc % 2 == 0 || std::min({length, batch_rows, steps, thread_count}) == 0 ||
      length % kLineTokens != 0) {
    std::cerr
        << "usage: token_gather LENGTH BATCH_ROWS STEPS THREADS WEIGHT FILE [WEIGHT FILE]...\n"
           "LENGTH must be a multiple of 32.\n";
    return 2;
  }

  std::vector<double> weights;
  std::vector<std::span<const uint16_t>> files;
  for (int i = 5; i < argc; i += 2) {
    weights.push_back(static_cast<double>(number(i)));
    files.push_back(mapped_tokens(argv[i + 1]));
  }
  std::mt19937_64 random(std::random_device{}());
  std::discrete_distribution<size_t> source(weights.begin(), weights.end());
  std::vector<Row> order(steps * batch_rows);
  for (Row& row : order) {
    const std::span<const uint16_t> file = files[source(random)];
    row = file.data() + (random() % (file.size() / length) * length);
  }

  std::atomic<size_t> next_step = 0;
  const auto take_steps = [&] {
    // A store that straddles two cache lines is slower.
    constexpr std::align_val_t kAlignment{64};
    auto* batch = new (kAlignment) int64_t[batch_rows * length];
    for (size_t step = next_step++; step < steps; step = next_step++) {
      gather(std::span(order).subspan(step * batch_rows, batch_rows), length, batch);
    }
    operator delete[](batch, kAlignment);
  };

  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> threads(thread_count);
  for (auto& thread : threads) thread = std::jthread(take_steps);
  threads.clear();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << "{\"rows\": " << order.size() << ", \"seconds\": " << elapsed.count() << "}\n";
}
