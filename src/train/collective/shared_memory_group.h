#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/buffer.h"
#include "storage/local/file_descriptor.h"

namespace headrace::train {

/// Collectives among the processes of one host, through a few megabytes of anonymous shared memory.
/// Any wait can be abandoned, and nothing writes to the caller's memory after that. One thread may
/// all-gather while another all-reduces.
class SharedMemoryGroup {
 public:
  /// Small enough to stay in the CPUs' caches between its writer and its readers.
  static constexpr int64_t kSlotBytes = int64_t{512} << 10;

  /// Rank 0 creates the memory, and the other ranks pass its `address`. A call that waits runs
  /// `check` every few milliseconds. Once that has thrown, the group cannot be used again.
  SharedMemoryGroup(int64_t rank, int64_t world_size, const std::optional<std::string>& address,
                    std::function<void()> check);

  [[nodiscard]] const std::string& address() const { return address_; }

  /// Returns the other ranks' bytes, by rank. This rank's own element is left empty.
  std::vector<std::string> all_gather(std::string_view bytes);

  /// Copies rank 0's bytes to the other ranks, except those that pass null. It belongs to the
  /// thread that all-gathers.
  void broadcast(std::byte* data, int64_t size);

  /// Lets `fill` write up to `kSlotBytes`, and then shows `take` what each other rank has written.
  /// It belongs to the thread that all-gathers.
  void share(const std::function<void(std::byte*)>& fill,
             const std::function<void(int64_t rank, std::byte*)>& take);

  /// `values` has an equal part for each rank. These fill in the other ranks' parts, or add up all
  /// ranks' values for this one's, in rank order. They belong to the thread that all-gathers.
  void all_gather_in_place(std::span<std::byte> values);
  template <typename T>
  void reduce_scatter(std::span<const T> values, std::span<T> sums);

  /// Adds in rank order, so that every rank and every run get the same bits.
  void all_reduce(std::span<float> values);
  void all_reduce(std::span<double> values);

 private:
  /// The memory for one kind of collective. In each round, a rank fills its slot, waits at a
  /// barrier, and reads the other slots. Each rank alternates between two slots, so a rank that is
  /// a round ahead overwrites nothing that is being read.
  struct Region {
    std::byte* start = nullptr;
    uint32_t round = 0;
  };

  [[nodiscard]] std::byte* slot(const Region& region, int64_t rank) const;
  void barrier(const Region& region) const;
  void open(const std::string& address, int64_t bytes);

  template <typename T>
  void reduce(std::span<T> values);

  int64_t rank_;
  int64_t world_size_;
  std::function<void()> check_;
  std::optional<storage::FileDescriptor> file_;
  std::string address_;
  Buffer memory_;
  Region all_gathers_;
  Region all_reduces_;
};

}  // namespace headrace::train
