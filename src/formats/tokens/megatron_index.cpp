#include "formats/tokens/megatron_index.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/column/cells.h"
#include "core/fail.h"

namespace headrace::formats {
namespace {

/// The header has the magic, a uint64 version, a byte for the dtype, and two uint64 counts.
constexpr int64_t kMegatronHeaderBytes = 34;
constexpr std::string_view kMegatronMagic("MMIDIDX\0\0", 9);

}  // namespace

template <typename T>
std::vector<T> MegatronIndex::read(int64_t offset, int64_t count) const {
  std::vector<T> numbers(count);
  if (count > 0)
    file_->read(kMegatronHeaderBytes + offset, std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

void MegatronIndex::require_intact(bool intact) const {
  if (!intact) fail<DataError>("the index '{}' is truncated or damaged; write it again", path_);
}

std::optional<MegatronIndex> MegatronIndex::open(const storage::FileSet& files, size_t index) {
  const int64_t size = files.files[index].size;
  if (size < std::ssize(kMegatronMagic)) return std::nullopt;
  MegatronIndex opened(files, index);
  std::array<std::byte, kMegatronHeaderBytes> header{};
  opened.file_->read(0, std::span(header).first(std::min(size, kMegatronHeaderBytes)));
  if (!text_of(header).starts_with(kMegatronMagic)) return std::nullopt;
  opened.sequences_ = load_unaligned<int64_t>(&header[18]);
  opened.bounds_ = load_unaligned<int64_t>(&header[26]);
  opened.require_intact(load_unaligned<uint64_t>(&header[9]) == 1 && opened.sequences_ >= 0 &&
                        opened.bounds_ >= 0 &&
                        (__int128_t{12} * opened.sequences_) + (__int128_t{8} * opened.bounds_) <=
                            size - kMegatronHeaderBytes);
  using enum DType;
  const std::map<int, DType> dtypes = {{1, kUInt8}, {2, kInt8},  {3, kInt16},
                                       {4, kInt32}, {5, kInt64}, {8, kUInt16}};
  const int code = std::to_integer<int>(header[17]);
  if (!dtypes.contains(code)) {
    fail<DataError>("the index '{}' has the dtype code {}, which is none of Megatron's integers",
                    opened.path_, code);
  }
  opened.dtype_ = dtypes.at(code);
  return opened;
}

int64_t MegatronIndex::data_bytes() const {
  if (sequences_ == 0) return 0;
  const int64_t length = read<int32_t>(4 * (sequences_ - 1), 1)[0];
  const int64_t offset = read<int64_t>((12 * sequences_) - 8, 1)[0];
  require_intact(length >= 0 && offset >= 0 && offset < int64_t{1} << 62);
  return offset + (length * size_of(dtype_));
}

std::vector<int64_t> MegatronIndex::document_ends() const {
  const std::vector<int32_t> lengths = read<int32_t>(0, sequences_);
  std::vector<int64_t> starts = read<int64_t>(4 * sequences_, sequences_);
  int64_t tokens = 0;
  for (int64_t i = 0; i < sequences_; ++i) {
    require_intact(lengths[i] >= 0 && starts[i] == tokens * size_of(dtype_));
    starts[i] = tokens;
    tokens += lengths[i];
  }
  starts.push_back(tokens);
  std::vector<int64_t> bounds = read<int64_t>(12 * sequences_, bounds_);
  if (bounds.empty()) bounds = {0};
  require_intact(bounds.front() == 0 && std::ranges::is_sorted(bounds) &&
                 bounds.back() <= sequences_);
  // If the writer ended no documents, each sequence is one, as it is for Megatron's GPT dataset.
  while (bounds.back() < sequences_) bounds.push_back(bounds.back() + 1);
  bounds.erase(bounds.begin());
  for (int64_t& bound : bounds) bound = starts[bound];
  return bounds;
}

}  // namespace headrace::formats
