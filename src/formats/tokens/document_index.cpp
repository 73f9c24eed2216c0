#include "formats/tokens/document_index.h"

#include <algorithm>
#include <utility>

#include "core/column/dtype_dispatch.h"
#include "core/fail.h"
#include "core/host.h"
#include "core/limits.h"
#include "core/progress.h"
#include "core/thread/parallel_for.h"
#include "core/vector_clones.h"
#include "formats/io/index_name.h"
#include "formats/tokens/megatron_index.h"

namespace headrace::formats {
namespace {

/// Adds the number of tokens up to and with each separator. Few strides have one, and the loop that
/// tells which do is vectorised.
template <typename T>
HEADRACE_VECTOR_CLONES void find_separators(std::span<const T> tokens, T separator, int64_t before,
                                            std::vector<int64_t>& ends) {
  constexpr int64_t kStride = 64;
  for (int64_t first = 0; first < std::ssize(tokens); first += kStride) {
    const int64_t end = std::min(first + kStride, std::ssize(tokens));
    T found = 0;
    for (int64_t i = first; i < end; ++i) found |= static_cast<T>(tokens[i] == separator);
    for (int64_t i = first; found != 0 && i < end; ++i) {
      if (tokens[i] == separator) ends.push_back(before + i + 1);
    }
  }
}

std::vector<int64_t> separator_ends(const TokenFiles& files, const TokenRun& run, int64_t separator,
                                    const BufferPool& pool) {
  const DType dtype = files.layouts()[run.file].dtype;
  const Buffer bytes = files.load(run, pool);
  std::vector<int64_t> ends;
  with_type(dtype, [&]<typename T>() {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (!std::in_range<T>(separator)) {
        fail<ArgumentError>("separator is {}, which the {} tokens of '{}' cannot be", separator,
                            name_of(dtype), files.info(run.file).path);
      }
      using Bits = std::make_unsigned_t<T>;
      find_separators(bytes.as<const Bits>(), static_cast<Bits>(separator), run.tokens.begin, ends);
    }
  });
  return ends;
}

std::vector<int64_t> megatron_ends(const TokenFiles& files, size_t file) {
  const std::optional<int64_t> place = files.layouts()[file].index_file;
  const auto index = place ? MegatronIndex::open(files.set(), *place) : std::nullopt;
  if (!index) {
    fail<ArgumentError>(
        "'{}' has no Megatron index, and so no documents; pass length= to cut it into rows, or "
        "separator= with the token that ends each document",
        files.info(file).path);
  }
  return index->document_ends();
}

void check_document_sizes(const TokenFiles& files, size_t file, std::span<const int64_t> ends) {
  int64_t begin = 0;
  for (const int64_t end : ends) {
    if (end - begin > kMaxRowBytes / int64_t{sizeof(int64_t)}) {
      fail<DataError>(
          "the document from token {} of '{}' has {} tokens, which is too many for a row; check "
          "the separator, or pass length= to cut the file into rows",
          begin, files.info(file).path, end - begin);
    }
    begin = end;
  }
}

Buffer index_documents(const TokenFiles& files, std::optional<int64_t> separator) {
  constexpr int64_t kRunTokens = 1 << 20;
  constexpr int kRemoteReaders = 32;
  const std::vector<TokenLayout>& layouts = files.layouts();
  std::vector<TokenRun> runs;
  int64_t tokens = 0;
  for (size_t file = 0; file < layouts.size(); ++file) {
    const int64_t all = layouts[file].tokens;
    const int64_t stride = separator ? kRunTokens : all;
    for (int64_t first = 0; first < all; first += stride)
      runs.push_back({file, {first, std::min(first + stride, all)}});
    tokens += all;
  }
  const int threads = runs.size() < 2                     ? 1
                      : files.set().file_system->remote() ? kRemoteReaders
                                                          : usable_cpus();
  const BufferPool pool(threads * kRunTokens * int64_t{sizeof(int64_t)});
  Progress progress("indexing " + files.set().title(), tokens, "tokens");
  std::vector<std::vector<int64_t>> ends(runs.size());
  parallel_for(std::ssize(runs), threads, [&](int64_t i, int /*worker*/) {
    ends[i] = separator ? separator_ends(files, runs[i], *separator, pool)
                        : megatron_ends(files, runs[i].file);
    progress.add(runs[i].tokens.size());
  });
  int64_t found = 0;
  for (const std::vector<int64_t>& part : ends) found += std::ssize(part);
  if (separator && found == 0 && tokens > 0) {
    fail<DataError>("no token of '{}' is the separator {}; check the separator and the dtype",
                    files.set().title(), *separator);
  }
  // Each file may have one more document, after its last separator.
  const Buffer bytes = allocate_buffer(((2 * std::ssize(layouts)) + 1 + found) * 8);
  const std::span<int64_t> numbers = bytes.as<int64_t>();
  int64_t used = numbers[0] = std::ssize(layouts) + 1;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto& [file, run] = runs[i];
    for (const int64_t end : std::exchange(ends[i], {})) numbers[used++] = end;
    if (run.end < layouts[file].tokens) continue;
    if (used == numbers[file] || numbers[used - 1] < run.end) numbers[used++] = run.end;
    numbers[file + 1] = used;
    check_document_sizes(files, file, numbers.first(used).subspan(numbers[file]));
  }
  return bytes.slice(0, used * 8);
}

}  // namespace

DocumentIndex::DocumentIndex(const TokenFiles& files, std::optional<int64_t> separator,
                             storage::Indexes& indexes) {
  std::string kind =
      fmt::format("token documents 1 {}", separator ? std::to_string(*separator) : "");
  int64_t unread_bytes = 0;
  for (size_t file = 0; file < files.layouts().size(); ++file) {
    kind += name_of(files.layouts()[file].dtype);
    if (!separator) unread_bytes += files.info(file).size;
  }
  bytes_ = storage::index_of_files(files.set(), index_name<TokenLayout>(kind, files.set()), indexes,
                                   storage::kMinCachedPassBytes + unread_bytes,
                                   [&] { return index_documents(files, separator); });
}

}  // namespace headrace::formats
