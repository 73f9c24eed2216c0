// How fast this machine copies rows of a float32 matrix into batches, in a random order that is
// known beforehand.

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <numeric>
#include <random>
#include <span>
#include <thread>
#include <vector>

namespace {

constexpr size_t kPrefetchRows = 32;
constexpr size_t kCacheLineBytes = 64;
constexpr size_t kChunkBytes = 16;

struct Matrix {
  const std::byte* data;
  size_t row_bytes;  // A multiple of kChunkBytes, so that a copy needs no call.
};

// Lives until the program ends.
Matrix matrix_on_huge_pages(size_t rows, size_t row_bytes) {
  const size_t bytes = rows * row_bytes;
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    std::cerr << "bare_gather: cannot allocate " << bytes << " bytes\n";
    std::exit(1);
  }
  madvise(data, bytes, MADV_HUGEPAGE);
  std::memset(data, 1, bytes);
  return {static_cast<const std::byte*>(data), row_bytes};
}

void gather(Matrix matrix, std::span<const uint32_t> ids, std::byte* out) {
  const size_t row_bytes = matrix.row_bytes;
  for (size_t i = 0; i < ids.size(); ++i, out += row_bytes) {
    if (i + kPrefetchRows < ids.size()) {
      const std::byte* ahead = matrix.data + (ids[i + kPrefetchRows] * row_bytes);
      for (size_t at = 0; at < row_bytes; at += kCacheLineBytes) __builtin_prefetch(ahead + at);
      __builtin_prefetch(ahead + row_bytes - 1);
    }
    const std::byte* row = matrix.data + (ids[i] * row_bytes);
    for (size_t at = 0; at < row_bytes; at += kChunkBytes) {
      std::memcpy(out + at, row + at, kChunkBytes);
    }
  }
  asm volatile("" : : "r"(out) : "memory");  // Nothing reads the batch, but it must be written.
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<size_t> numbers;
  for (int i = 1; i < argc; ++i) numbers.push_back(std::strtoull(argv[i], nullptr, 10));
  if (numbers.size() != 5 || std::ranges::min(numbers) == 0 || numbers[0] > UINT32_MAX) {
    std::cerr << "usage: bare_gather ROWS COLUMNS BATCH_ROWS THREADS EPOCHS\n";
    return 2;
  }
  const size_t rows = numbers[0];
  const size_t row_bytes = (numbers[1] * sizeof(float) + kChunkBytes - 1) & -kChunkBytes;
  const size_t batch_rows = numbers[2];
  const size_t epochs = numbers[4];

  const Matrix matrix = matrix_on_huge_pages(rows, row_bytes);
  std::vector<uint32_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(std::random_device()()));
  std::vector<std::vector<std::byte>> batches(numbers[3]);
  for (auto& batch : batches) batch.resize(batch_rows * row_bytes);

  const size_t steps_per_epoch = (rows + batch_rows - 1) / batch_rows;
  std::atomic<size_t> next_step = 0;
  const auto take_steps = [&](std::byte* batch) {
    for (size_t step = next_step++; step < epochs * steps_per_epoch; step = next_step++) {
      const size_t first = step % steps_per_epoch * batch_rows;
      gather(matrix, std::span(order).subspan(first, std::min(batch_rows, rows - first)), batch);
    }
  };

  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> threads;
  threads.reserve(batches.size());
  for (auto& batch : batches) threads.emplace_back(take_steps, batch.data());
  threads.clear();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << "{\"rows\": " << rows * epochs << ", \"seconds\": " << elapsed.count() << "}\n";
}
