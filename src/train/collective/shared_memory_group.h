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

/// Collectives among the processes of one host, through a few megabytes of unnamed shared memory.
/// Any wait can be given up, and nothing writes the caller's memory after that. One thread may
/// gather while another sums.
class SharedMemoryGroup {
 public:
  /// Rank 0 makes the memory, and gives the others its `address`. While waiting, a call runs
  /// `check` every few milliseconds; once that has thrown, the group is of no further use.
  SharedMemoryGroup(int64_t rank, int64_t world_size, const std::optional<std::string>& address,
                    std::function<void()> check);

  [[nodiscard]] const std::string& address() const { return address_; }

  /// The other ranks' bytes, by rank. This rank's own entry is left empty.
  std::vector<std::string> all_gather(std::string_view bytes);

  /// Adds in rank order, so that every rank and every run get the same bits.
  void all_reduce(std::span<float> values);
  void all_reduce(std::span<double> values);

 private:
  /// Rounds in which each rank fills its slot, waits for all, and reads the others'. Slots
  /// alternate, so a rank that is a round ahead overwrites nothing that is being read.
  struct Lane {
    std::byte* start = nullptr;
    uint32_t round = 0;
  };

  [[nodiscard]] std::byte* slot(const Lane& lane, int64_t rank) const;
  void meet(const Lane& lane) const;
  void open(const std::string& address, int64_t bytes);

  template <typename T>
  void reduce(std::span<T> values);

  int64_t rank_;
  int64_t world_size_;
  std::function<void()> check_;
  std::optional<storage::FileDescriptor> file_;
  std::string address_;
  Buffer memory_;
  Lane gathers_;
  Lane sums_;
};

}  // namespace headrace::train
