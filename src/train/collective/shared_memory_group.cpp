#include "train/collective/shared_memory_group.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstring>
#include <filesystem>
#include <random>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/stopwatch.h"
#include "core/vector_clones.h"

namespace headrace::train {
namespace {

constexpr int64_t kHeadBytes = 4096;

/// Ranks usually arrive sooner than a sleeping thread can wake, so a barrier spins first. Yielding
/// instead would give a whole time slice to any other busy process.
constexpr double kSpinSeconds = 50e-6;

struct Head {
  std::atomic<uint32_t> arrivals;
  std::atomic<uint32_t> sleepers;
};

template <typename T>
HEADRACE_VECTOR_CLONES void add(const T* left, const T* right, T* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = left[i] + right[i];
}

}  // namespace

SharedMemoryGroup::SharedMemoryGroup(int64_t rank, int64_t world_size,
                                     const std::optional<std::string>& address,
                                     std::function<void()> check)
    : rank_(rank), world_size_(world_size), check_(std::move(check)) {
  if (world_size == 1) return;
  const int64_t region_bytes = kHeadBytes + (2 * world_size * kSlotBytes);
  if (address) {
    open(*address, 2 * region_bytes);
  } else {
    const std::string name = fmt::format("headrace-{:08x}", std::random_device()());
    file_.emplace(memfd_create(name.c_str(), MFD_CLOEXEC), "the workers' shared memory");
    if (file_->number() < 0) storage::fail_system_call("create", file_->name());
    file_->truncate(2 * region_bytes);
    address_ = fmt::format("/proc/{}/fd/{} {}", getpid(), file_->number(), name);
  }
  memory_ = file_->map(2 * region_bytes, /*writable=*/true);
  all_gathers_.start = memory_.data();
  all_reduces_.start = memory_.data() + region_bytes;
}

void SharedMemoryGroup::open(const std::string& address, int64_t bytes) {
  // If rank 0 has closed the descriptor, its number may now be another file's, so check before
  // opening it.
  const size_t space = address.find(' ');
  const storage::FileDescriptor place =
      storage::FileDescriptor::open(address.substr(0, space), O_PATH);
  const std::string own_path = fmt::format("/proc/self/fd/{}", place.number());
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(own_path, error);
  if (!target.starts_with("/memfd:" + address.substr(space + 1)) || place.size() != bytes) {
    fail<IoError>("rank 0's shared memory is gone");
  }
  file_ = storage::FileDescriptor::open(own_path, O_RDWR);
}

std::byte* SharedMemoryGroup::slot(const Region& region, int64_t rank) const {
  return region.start + kHeadBytes + (((2 * rank) + (region.round % 2)) * kSlotBytes);
}

void SharedMemoryGroup::barrier(const Region& region) const {
  Head& head = *reinterpret_cast<Head*>(region.start);
  const uint32_t all = (region.round + 1) * static_cast<uint32_t>(world_size_);
  const auto reached = [all](uint32_t arrivals) {
    return static_cast<int32_t>(arrivals - all) >= 0;
  };
  if (reached(++head.arrivals)) {
    if (head.sleepers > 0) syscall(SYS_futex, &head.arrivals, FUTEX_WAKE, INT_MAX);
    return;
  }
  for (const Stopwatch watch; watch.seconds() < kSpinSeconds;) {
    if (reached(head.arrivals)) return;
  }
  while (true) {
    const timespec patience{.tv_nsec = 4'000'000};
    ++head.sleepers;
    const uint32_t seen = head.arrivals;
    if (!reached(seen)) syscall(SYS_futex, &head.arrivals, FUTEX_WAIT, seen, &patience);
    --head.sleepers;
    if (reached(head.arrivals)) return;
    check_();
  }
}

std::vector<std::string> SharedMemoryGroup::all_gather(std::string_view bytes) {
  std::vector<std::string> all(world_size_);
  // A slot says how many bytes are left, and holds the first of them.
  constexpr size_t kRoom = kSlotBytes - sizeof(size_t);
  for (bool more = world_size_ > 1; more; ++all_gathers_.round) {
    size_t left = bytes.size();
    std::byte* const own = slot(all_gathers_, rank_);
    std::memcpy(own, &left, sizeof left);
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(own + sizeof left), kRoom));
    more = !bytes.empty();
    barrier(all_gathers_);
    for (int64_t rank = 0; rank < world_size_; ++rank) {
      if (rank == rank_) continue;
      const std::byte* const theirs = slot(all_gathers_, rank);
      std::memcpy(&left, theirs, sizeof left);
      if (all[rank].empty()) all[rank].reserve(left);
      all[rank].append(reinterpret_cast<const char*>(theirs + sizeof left), std::min(left, kRoom));
      more = more || left > kRoom;
    }
  }
  return all;
}

void SharedMemoryGroup::broadcast(std::byte* data, int64_t size) {
  for (int64_t offset = 0; offset < size && world_size_ > 1; offset += kSlotBytes) {
    const int64_t part = std::min(kSlotBytes, size - offset);
    if (rank_ == 0) std::memcpy(slot(all_gathers_, 0), data + offset, part);
    barrier(all_gathers_);
    if (rank_ != 0 && data != nullptr) std::memcpy(data + offset, slot(all_gathers_, 0), part);
    ++all_gathers_.round;
  }
}

void SharedMemoryGroup::share(const std::function<void(std::byte*)>& fill,
                              const std::function<void(int64_t, std::byte*)>& take) {
  fill(slot(all_gathers_, rank_));
  barrier(all_gathers_);
  for (int64_t rank = 0; rank < world_size_; ++rank) {
    if (rank != rank_) take(rank, slot(all_gathers_, rank));
  }
  ++all_gathers_.round;
}

void SharedMemoryGroup::all_gather_in_place(std::span<std::byte> values) {
  const int64_t part = std::ssize(values) / world_size_;
  for (int64_t offset = 0; offset < part; offset += kSlotBytes) {
    const int64_t size = std::min(kSlotBytes, part - offset);
    const auto place = [&](int64_t rank) { return values.data() + (rank * part) + offset; };
    share([&](std::byte* own) { std::memcpy(own, place(rank_), size); },
          [&](int64_t rank, const std::byte* theirs) { std::memcpy(place(rank), theirs, size); });
  }
}

template <typename T>
void SharedMemoryGroup::reduce_scatter(std::span<const T> values, std::span<T> sums) {
  const int64_t part = std::ssize(sums);
  const int64_t room = kSlotBytes / sizeof(T) / world_size_;
  const auto place = [&](int64_t from, int64_t to) {
    return reinterpret_cast<T*>(slot(all_gathers_, from)) + (to * room);
  };
  for (int64_t offset = 0; offset < part; offset += room, ++all_gathers_.round) {
    const int64_t count = std::min(room, part - offset);
    const auto own = [&](int64_t to) { return values.data() + (to * part) + offset; };
    for (int64_t to = 0; to < world_size_; ++to) {
      if (to != rank_) std::copy_n(own(to), count, place(rank_, to));
    }
    barrier(all_gathers_);
    const auto term = [&](int64_t from) { return from == rank_ ? own(from) : place(from, rank_); };
    T* const total = sums.data() + offset;
    add(term(0), term(1), total, count);
    for (int64_t from = 2; from < world_size_; ++from) add(total, term(from), total, count);
  }
}

template void SharedMemoryGroup::reduce_scatter(std::span<const float>, std::span<float>);
template void SharedMemoryGroup::reduce_scatter(std::span<const double>, std::span<double>);

template <typename T>
void SharedMemoryGroup::reduce(std::span<T> values) {
  const auto numbers = [this](int64_t rank) {
    return reinterpret_cast<T*>(slot(all_reduces_, rank));
  };
  while (world_size_ > 1 && !values.empty()) {
    const int64_t count = std::min<int64_t>(std::ssize(values), kSlotBytes / sizeof(T));
    const Range own = even_part(count, world_size_, rank_);
    T* const data = values.data();

    // This is a reduce-scatter: each rank publishes the parts that others add up, and adds up its
    // own part.
    std::copy(data, data + own.begin, numbers(rank_));
    std::copy(data + own.end, data + count, numbers(rank_) + own.end);
    barrier(all_reduces_);
    std::vector<const T*> terms(world_size_);
    for (int64_t rank = 0; rank < world_size_; ++rank) {
      terms[rank] = (rank == rank_ ? data : numbers(rank)) + own.begin;
    }
    ++all_reduces_.round;
    T* const total = numbers(rank_) + own.begin;
    add(terms[0], terms[1], total, own.size());
    for (int64_t rank = 2; rank < world_size_; ++rank) add(total, terms[rank], total, own.size());

    barrier(all_reduces_);
    for (int64_t rank = 0; rank < world_size_; ++rank) {
      const Range part = even_part(count, world_size_, rank);
      std::copy_n(numbers(rank) + part.begin, part.size(), data + part.begin);
    }
    ++all_reduces_.round;
    values = values.subspan(count);
  }
}

void SharedMemoryGroup::all_reduce(std::span<float> values) {
  reduce(values);
}

void SharedMemoryGroup::all_reduce(std::span<double> values) {
  reduce(values);
}

}  // namespace headrace::train
