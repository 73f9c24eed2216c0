#include "train/checkpoint/state_archive.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <string>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/trainable.h"

// The layouts are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
namespace headrace::train {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t kLocalHeader = 0x04034b50;
constexpr uint32_t kDataDescriptor = 0x08074b50;
constexpr uint32_t kDirectoryEntry = 0x02014b50;
constexpr uint32_t kEnd = 0x06054b50;
constexpr uint32_t kEnd64 = 0x06064b50;
constexpr uint32_t kEnd64Locator = 0x07064b50;
constexpr int64_t kLocalHeaderBytes = 30;
constexpr int64_t kDirectoryEntryBytes = 46;
constexpr int64_t kEndBytes = 22;
constexpr int64_t kEnd64LocatorBytes = 20;

constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kZip64Field = 1;
constexpr uint16_t kPaddingField = 0x4246;  // This is the one that PyTorch uses.
constexpr uint16_t kFlags = 0x0808;         // Names are UTF-8, and the CRC follows the data.
constexpr uint16_t kFirstDate = 0x21;
constexpr uint16_t kZero16 = 0;
constexpr uint32_t kZero32 = 0;
constexpr uint16_t kSeeZip64Count = 0xffff;
constexpr uint32_t kSeeZip64 = 0xffffffff;

/// `torch.load(mmap=True)` uses records in place, so they start at multiples of this.
constexpr int64_t kAlignment = 64;

std::string packed(const auto&... numbers) {
  wire::Writer writer;
  writer(numbers...);
  return std::move(writer.bytes);
}

/// The part that a record's local header and its entry in the directory have in common.
std::string common_fields(uint32_t crc, const std::string& name, const std::string& extra) {
  return packed(kZip64Version, kFlags, kZero16, kZero16, kFirstDate, crc, kSeeZip64, kSeeZip64,
                static_cast<uint16_t>(name.size()), static_cast<uint16_t>(extra.size()));
}

/// Returns the record's entry for the directory. All sizes have 64 bits, so that small files go the
/// same way as large ones. The archive begins at `origin` in the file.
std::string write_record(const StateBuffer& buffer, CheckedWriter& file, int64_t origin) {
  const std::string name = "archive/" + buffer.info.name;
  const int64_t size = buffer.info.size;
  const int64_t start = file.size() - origin;
  std::string extra = packed(kZip64Field, uint16_t{16}, int64_t{0}, int64_t{0}, kPaddingField);
  const int64_t unpadded = start + kLocalHeaderBytes + std::ssize(name) + std::ssize(extra) + 2;
  const auto padding = static_cast<uint16_t>(round_up(unpadded, kAlignment) - unpadded);
  extra += packed(padding) + std::string(padding, '\0');
  file.write(packed(kLocalHeader) + common_fields(0, name, extra) + name + extra);

  uint32_t crc = 0;
  file.write(size, [&](int64_t offset, std::span<std::byte> out) {
    buffer.read(offset, out);
    crc = libdeflate_crc32(crc, out.data(), out.size());
  });
  file.write(packed(kDataDescriptor, crc, size, size));

  extra = packed(kZip64Field, uint16_t{24}, size, size, start);
  return packed(kDirectoryEntry, kZip64Version) + common_fields(crc, name, extra) +
         packed(kZero16, kZero16, kZero16, kZero32, kSeeZip64) + name + extra;
}

void require_archive(bool holds) {
  if (!holds) fail<DataError>("the checkpoint's state is not an archive as torch.save writes it");
}

class ArchiveReader {
 public:
  explicit ArchiveReader(const SavedBuffer& file) : file_(file) {}

  [[nodiscard]] std::vector<SavedBuffer> records() const {
    const int64_t end = file_.info.size - kEndBytes;
    require_archive(at<uint32_t>(end) == kEnd);
    int64_t count = at<uint16_t>(end + 10);
    int64_t entry = at<uint32_t>(end + 16);
    if (at<uint32_t>(end - kEnd64LocatorBytes) == kEnd64Locator) {
      const int64_t end64 = size_at(end - kEnd64LocatorBytes + 8);
      count = size_at(end64 + 32);
      entry = size_at(end64 + 48);
    }
    std::vector<SavedBuffer> found;
    while (std::ssize(found) < count) {
      found.push_back(record_of(entry));
      entry += kDirectoryEntryBytes + at<uint16_t>(entry + 28) + at<uint16_t>(entry + 30) +
               at<uint16_t>(entry + 32);
    }
    return found;
  }

 private:
  [[nodiscard]] std::span<std::byte> range(int64_t offset, int64_t size) const {
    require_archive(offset >= 0 && size <= file_.info.size - offset);
    return file_.bytes().subspan(offset, size);
  }

  template <typename Number>
  [[nodiscard]] Number at(int64_t offset) const {
    Number number = 0;
    std::memcpy(&number, range(offset, sizeof number).data(), sizeof number);
    return number;
  }

  [[nodiscard]] int64_t size_at(int64_t offset) const {
    const auto size = at<int64_t>(offset);
    require_archive(size >= 0 && size <= file_.info.size);
    return size;
  }

  [[nodiscard]] SavedBuffer record_of(int64_t entry) const {
    require_archive(at<uint32_t>(entry) == kDirectoryEntry && at<uint16_t>(entry + 10) == 0);
    const std::span<std::byte> path = range(entry + kDirectoryEntryBytes, at<uint16_t>(entry + 28));
    // The zip64 field comes first, and holds those of these numbers that have not fitted.
    int64_t next_wide = entry + kDirectoryEntryBytes + std::ssize(path) + 4 - 8;
    const auto number = [&](int64_t offset) -> int64_t {
      const auto narrow = at<uint32_t>(entry + offset);
      return narrow == kSeeZip64 ? size_at(next_wide += 8) : narrow;
    };
    const int64_t size = number(24);
    require_archive(number(20) == size);
    const int64_t header = number(42);
    const std::span<std::byte> bytes = range(
        header + kLocalHeaderBytes + at<uint16_t>(header + 26) + at<uint16_t>(header + 28), size);
    std::string name(reinterpret_cast<const char*>(path.data()), path.size());
    name.erase(0, name.find('/') + 1);
    return {{std::move(name), size, memory_digest(bytes)},
            {bytes.data(), [whole = file_.data, size](std::byte* start) { release(start, size); }}};
  }

  static void release(std::byte* start, int64_t size) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t before = -reinterpret_cast<intptr_t>(start) & (page - 1);
    if (size - before >= page)
      madvise(start + before, (size - before) / page * page, MADV_DONTNEED);
  }

  const SavedBuffer& file_;
};

}  // namespace

void write_state(std::span<const StateBuffer> buffers, CheckedWriter& file) {
  if (buffers.size() == 1 && buffers[0].info.name.empty()) {
    return file.write(buffers[0].info.size, buffers[0].read);
  }
  const int64_t origin = file.size();
  std::string directory;
  int64_t count = 0;
  for (const StateBuffer& buffer : buffers) {
    if (buffer.info.frozen) continue;
    directory += write_record(buffer, file, origin);
    ++count;
  }
  const int64_t start = file.size() - origin;
  const int64_t size = std::ssize(directory);
  file.write(directory);
  file.write(packed(kEnd64, int64_t{44}, kZip64Version, kZip64Version, kZero32, kZero32, count,
                    count, size, start));
  file.write(packed(kEnd64Locator, kZero32, start + size, uint32_t{1}));
  file.write(packed(kEnd, kZero16, kZero16, kSeeZip64Count, kSeeZip64Count, kSeeZip64, kSeeZip64,
                    kZero16));
}

std::vector<SavedBuffer> split_archive(const SavedBuffer& file) {
  return ArchiveReader(file).records();
}

}  // namespace headrace::train
