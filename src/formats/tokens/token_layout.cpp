#include "formats/tokens/token_layout.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/column/cells.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/ipc/wire.h"
#include "core/thread/parallel_for.h"
#include "formats/io/index_name.h"
#include "formats/tokens/megatron_index.h"
#include "formats/tokens/token_search.h"
#include "formats/values/npy.h"
#include "headrace/printable.h"

namespace headrace::formats {
namespace {

void require_token_bytes(const storage::FileInfo& file, __int128_t bytes, std::string_view stated) {
  if (bytes == file.size) return;
  fail<DataError>("'{}' has {} bytes, but {} says {}; it is truncated, or was written over",
                  file.path, file.size, stated, bytes);
}

TokenLayout npy_token_layout(const storage::FileInfo& file, Cell start) {
  const std::optional<NdArrayView> array = parse_npy(start);
  if (!array || array->dtype == DType::kBool || array->dtype >= DType::kFloat16 ||
      array->shape.empty() || array->shape.size() > 2 || std::ranges::min(array->shape) < 0) {
    const std::string_view header = text_of(start).substr(std::min<size_t>(start.size(), 10));
    fail<DataError>(
        "'{}' must hold little-endian integers in C order, with one or two axes, but its header is "
        "'{}'; convert it with NumPy",
        file.path, printable(header.substr(0, std::min<size_t>(header.find(", }"), 120))));
  }
  TokenLayout layout{.dtype = array->dtype, .header_bytes = array->values.data() - start.data()};
  if (array->shape.size() == 2) layout.row_tokens = array->shape[1];
  const __int128_t tokens = std::min<__int128_t>(
      __int128_t{array->shape[0]} * layout.row_tokens.value_or(1), int64_t{1} << 62);
  require_token_bytes(file, layout.header_bytes + (tokens * size_of(layout.dtype)), "its header");
  return layout;
}

/// llm.c starts a file with 256 int32: a magic number, a version, the count of tokens, and zeros.
/// Its forks have magic numbers of their own, so the count and the zeros are what shows the header.
std::optional<TokenLayout> llm_c_token_layout(const storage::FileInfo& file, Cell start) {
  constexpr int64_t kHeaderBytes = 1024;
  constexpr int32_t kMagic = 20240520;
  if (std::ssize(start) < kHeaderBytes ||
      text_of(start).find_first_not_of('\0', 12) < size_t{kHeaderBytes})
    return std::nullopt;
  const int64_t tokens = load_unaligned<uint32_t>(&start[8]);
  if (tokens == 0 && load_unaligned<int32_t>(start.data()) != kMagic) return std::nullopt;
  if (file.size == kHeaderBytes + (4 * tokens) && tokens > 0)
    return TokenLayout{.dtype = DType::kUInt32, .header_bytes = kHeaderBytes};
  // All of the magic numbers are dates.
  const bool dated = load_unaligned<int32_t>(start.data()) / 1'000'000 == kMagic / 1'000'000;
  if (!dated && file.size != kHeaderBytes + (2 * tokens)) return std::nullopt;
  require_token_bytes(file, kHeaderBytes + (2 * tokens), "its llm.c header");
  return TokenLayout{.dtype = DType::kUInt16, .header_bytes = kHeaderBytes};
}

void refuse_other_formats(const storage::FileInfo& file, std::string_view start) {
  constexpr std::array kEndings = {".gz",    ".zst", ".zstd", ".bz2", ".xz",         ".json",
                                   ".jsonl", ".txt", ".csv",  ".pkl", ".safetensors"};
  // These start zip, gzip, zstd, Parquet, Arrow, HDF5, LitGPT's chunks and a pointer of Git LFS.
  constexpr std::array kStarts = {
      "PK\x03\x04", "\x1f\x8b\x08", "\x28\xb5\x2f\xfd", "PAR1",
      "ARROW1",     "\x89HDF",      "LITPKDS",          "version https://git-lfs"};
  if (std::ranges::any_of(kEndings, [&](const char* it) { return file.path.ends_with(it); }) ||
      std::ranges::any_of(kStarts, [&](const char* it) { return start.starts_with(it); })) {
    fail<DataError>(
        "'{}' is text, compressed or of another format, and no plain array of tokens; unpack or "
        "convert it, or use the reader for its format",
        file.path);
  }
}

/// Read as 16 bits, the upper halves of 32-bit tokens are under 4 for any usual vocabulary.
bool looks_like_wider_tokens(Cell start, DType dtype) {
  constexpr int64_t kMinPairs = 64;
  const int64_t width = size_of(dtype);
  const int64_t pairs = std::ssize(start) / (2 * width);
  if ((width != 2 && width != 4) || pairs < kMinPairs) return false;
  const auto is_small = [&](int64_t token) {
    return width == 2 ? load_unaligned<uint16_t>(&start[2 * token]) < 4
                      : load_unaligned<uint32_t>(&start[4 * token]) == 0;
  };
  int64_t large = 0;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    if (!is_small((2 * pair) + 1)) return false;
    large += is_small(2 * pair) ? 0 : 1;
  }
  return large >= kMinPairs / 2;
}

/// Two tokens that are read as one give a number that no vocabulary reaches.
bool looks_like_narrower_tokens(Cell start, DType dtype) {
  const int64_t width = size_of(dtype);
  const int64_t tokens = std::ssize(start) / width;
  int64_t huge = 0;
  for (int64_t token = 0; width >= 4 && token < tokens; ++token) {
    const Exact number = load_exact(&start[token * width], dtype);
    huge += number >= 1 << 24 || number <= -(1 << 24) ? 1 : 0;
  }
  return huge > std::max<int64_t>(tokens / 4, 16);
}

TokenLayout flat_token_layout(const storage::FileInfo& file, Cell start,
                              std::optional<DType> dtype) {
  refuse_other_formats(file, text_of(start));
  if (!dtype) {
    fail<ArgumentError>(
        "'{}' has no header or Megatron index that says how its tokens are stored; pass the dtype "
        "that it was written with, such as dtype='uint16' or dtype='uint32'",
        file.path);
  }
  if (file.size % size_of(*dtype) != 0) {
    fail<DataError>("'{}' has {} bytes, which is no whole number of {} tokens; check the dtype",
                    file.path, file.size, name_of(*dtype));
  }
  return {.dtype = *dtype,
          .looks_wider = looks_like_wider_tokens(start, *dtype),
          .looks_narrower = looks_like_narrower_tokens(start, *dtype)};
}

std::optional<TokenLayout> megatron_token_layout(const storage::FileSet& files, size_t place) {
  const std::string name = partner_name(files.files[place].path);
  const auto found = std::ranges::lower_bound(files.files, name, {}, &storage::FileInfo::path);
  if (found == files.files.end() || found->path != name) return std::nullopt;
  const std::optional<MegatronIndex> index =
      MegatronIndex::open(files, found - files.files.begin());
  if (!index) return std::nullopt;
  require_token_bytes(files.files[place], index->data_bytes(), fmt::format("'{}'", name));
  return TokenLayout{.index_file = found - files.files.begin(), .dtype = index->dtype()};
}

TokenLayout read_token_layout(const storage::FileSet& files, size_t place,
                              std::optional<DType> dtype) {
  const storage::FileInfo& file = files.files[place];
  if (file.path.ends_with(".idx")) return {};
  std::optional<TokenLayout> layout = megatron_token_layout(files, place);
  if (file.size == 0) return {};
  if (!layout) {
    std::vector<std::byte> start(std::min(file.size, 4 * kKiB));
    files.open(place)->read(0, start);
    layout = text_of(start).starts_with("\x93NUMPY") ? npy_token_layout(file, start)
                                                     : llm_c_token_layout(file, start);
    if (!layout) layout = flat_token_layout(file, start, dtype);
  }
  if (dtype && dtype != layout->dtype) {
    fail<ArgumentError>("dtype is {}, but the {} of '{}' says {}; leave dtype out", name_of(*dtype),
                        layout->index_file ? "index" : "header", file.path, name_of(layout->dtype));
  }
  layout->file = static_cast<int64_t>(place);
  layout->tokens = (file.size - layout->header_bytes) / size_of(layout->dtype);
  return *layout;
}

}  // namespace

std::vector<TokenLayout> token_layouts(const storage::FileSet& files, std::optional<DType> dtype,
                                       storage::Indexes& indexes) {
  constexpr int kRemoteReaders = 64;
  const auto build = [&] {
    std::vector<TokenLayout> layouts(files.files.size());
    parallel_for(
        std::ssize(layouts), files.file_system->remote() ? kRemoteReaders : 1,
        [&](int64_t i, int /*worker*/) { layouts[i] = read_token_layout(files, i, dtype); });
    std::erase_if(layouts, [](const TokenLayout& layout) { return layout.tokens == 0; });
    const std::string bytes = wire::encode(layouts);
    Buffer index = allocate_buffer(std::ssize(bytes));
    std::ranges::copy(cell_of(bytes), index.data());
    return index;
  };
  const std::string key = index_name<TokenLayout>(
      fmt::format("token layouts 1 {}", dtype ? name_of(*dtype) : ""), files);
  const Buffer index = storage::index_of_files(
      files, key, indexes, /*quick_bytes=*/std::numeric_limits<int64_t>::max(), build);
  return wire::decode<std::vector<TokenLayout>>(text_of(index.as<const std::byte>()));
}

}  // namespace headrace::formats
