#include "storage/cache/entry.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "headrace/byte_size.h"

namespace headrace::storage {
namespace {

constexpr std::array<char, 16> kMagic = {"headrace entry\n"};

/// The version covers the layout of the content too. Entries of another version are rebuilt, not
/// migrated.
constexpr int32_t kVersion = 1;

struct StoredHeader {
  std::array<char, 16> magic;
  int32_t version;
  int32_t durable;
  int64_t content_bytes;
  std::array<char, 64> boot;
  std::array<char, 64> key;
  std::array<char, 1024> description;
};

template <size_t Size>
std::array<char, Size> padded(const std::string& text) {
  std::array<char, Size> field{};
  text.copy(field.data(), Size - 1);
  return field;
}

template <size_t Size>
std::string unpadded(const std::array<char, Size>& field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace

std::optional<EntryHeader> EntryHeader::read(const FileDescriptor& file) {
  StoredHeader stored{};
  const int64_t size = file.size();
  file.read(0, bytes_of(stored).first(std::min<size_t>(size, sizeof stored)));
  if (stored.magic != kMagic) return std::nullopt;
  const std::string boot = unpadded(stored.boot);
  return EntryHeader{.key = unpadded(stored.key),
                     .description = unpadded(stored.description),
                     .content_bytes = stored.content_bytes,
                     .durable = stored.durable != 0,
                     .usable = stored.version == kVersion &&
                               size - kBytes == stored.content_bytes &&
                               (stored.durable != 0 || (!boot.empty() && boot == boot_id()))};
}

void EntryHeader::write(const FileDescriptor& file) const {
  StoredHeader stored{kMagic,
                      kVersion,
                      durable ? 1 : 0,
                      content_bytes,
                      padded<64>(boot_id()),
                      padded<64>(key),
                      padded<1024>(description)};
  file.write(0, bytes_of(stored));
}

void EntryHeader::mark_durable(const FileDescriptor& file) {
  int32_t durable = 1;
  file.write(offsetof(StoredHeader, durable), bytes_of(durable));
}

void CacheEntry::read(int64_t offset, std::span<std::byte> out) const {
  file_.read(EntryHeader::kBytes + offset, out);
}

Buffer CacheEntry::map() const {
  return file_.map(EntryHeader::kBytes + bytes_, false).slice(EntryHeader::kBytes, bytes_);
}

CacheEntryWriter::CacheEntryWriter(FileDescriptor file, std::function<void(int64_t)> admit)
    : file_(std::move(file)), admit_(std::move(admit)) {}

void CacheEntryWriter::grow_to(int64_t bytes) {
  admit_(EntryHeader::kBytes + bytes);
  file_.allocate(EntryHeader::kBytes + bytes);
  reserved_ = bytes;
}

void CacheEntryWriter::reserve(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes <= reserved_) return;
  // A file of unknown final size grows in large strides. Once a stride no longer fits, it grows by
  // exactly what is needed.
  const int64_t stride = std::clamp(reserved_ / 8, kMiB, kGiB);
  if (reserved_ >= 0 && bytes < reserved_ + stride) {
    try {
      grow_to(reserved_ + stride);
      return;
    } catch (const NoSpaceError&) {
      file_.truncate(EntryHeader::kBytes + reserved_);
    }
  }
  grow_to(bytes);
}

void CacheEntryWriter::write(int64_t offset, std::span<const std::byte> bytes) {
  reserve(offset + std::ssize(bytes));
  file_.write(EntryHeader::kBytes + offset, bytes);
}

Buffer CacheEntryWriter::map(int64_t bytes) {
  reserve(bytes);
  return file_.map(EntryHeader::kBytes + bytes, true).slice(EntryHeader::kBytes, bytes);
}

CacheEntry CacheEntryWriter::finish(const EntryHeader& header) && {
  reserve(header.content_bytes);
  file_.truncate(EntryHeader::kBytes + header.content_bytes);
  header.write(file_);
  return {std::move(file_), header.content_bytes};
}

CacheEntry build_in_memory(int64_t limit_bytes, const BuildEntry& build) {
  const int number = memfd_create("headrace", MFD_CLOEXEC);
  if (number < 0) fail_system_call("make a file in", "memory");
  CacheEntryWriter writer(FileDescriptor(number, "memory"), [limit_bytes](int64_t bytes) {
    if (bytes - EntryHeader::kBytes > limit_bytes) {
      fail<NoSpaceError>("the rows take more than the {} that `memory` leaves for them",
                         format_bytes(limit_bytes));
    }
  });
  const int64_t bytes = build(writer);
  return std::move(writer).finish({.content_bytes = bytes});
}

}  // namespace headrace::storage
