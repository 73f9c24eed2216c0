#include "formats/tokens/token_files.h"

#include <ctime>

#include "core/column/convert.h"
#include "core/fail.h"
#include "storage/local/file_region.h"

namespace headrace::formats {
namespace {

/// Linux allows a process 65,530 mappings by default, and a mix may have a dataset for each file.
/// So the limit holds for all datasets together. Returns null once it is reached.
std::shared_ptr<void> take_mapping_slot() {
  constexpr int64_t kMaxMappedFiles = 16'384;
  static std::atomic<int64_t> taken = 0;
  const bool available = ++taken <= kMaxMappedFiles;
  const std::shared_ptr<void> slot(&taken, [](void* /*count*/) { --taken; });
  return available ? slot : nullptr;
}

}  // namespace

TokenFiles::TokenFiles(storage::FileSet files, std::optional<DType> dtype,
                       storage::Indexes& indexes)
    : set_(std::move(files)),
      layouts_(token_layouts(set_, dtype, indexes)),
      mappings_(set_.file_system->remote() ? 0 : layouts_.size()) {}

/// The mapping of a file that was written over gives other tokens, or a SIGBUS. Asking about a file
/// takes as long as copying a row, so this asks only now and then.
void TokenFiles::check_unchanged(size_t file) const {
  constexpr std::chrono::milliseconds kPeriod{20};
  timespec coarse{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
  const std::chrono::steady_clock::time_point time(std::chrono::seconds(coarse.tv_sec) +
                                                   std::chrono::nanoseconds(coarse.tv_nsec));
  if (time < mappings_[file].next_check.load()) return;
  const storage::FileInfo& listed = info(file);
  const std::optional<storage::FileInfo> now = set_.file_system->stat(listed.path);
  if (!now || now->size != listed.size || now->modified_ns != listed.modified_ns)
    storage::fail_changed(listed);
  mappings_[file].next_check = time + kPeriod;
}

const std::byte* TokenFiles::find(const TokenRun& run) const {
  if (mappings_.empty()) return nullptr;
  check_unchanged(run.file);
  Mapping& mapping = mappings_[run.file];
  const TokenLayout& layout = layouts_[run.file];
  const int64_t width = size_of(layout.dtype);
  std::call_once(mapping.made, [&] {
    if (layout.header_bytes % width == 0) mapping.slot = take_mapping_slot();
    if (!mapping.slot) return;
    mapping.bytes =
        storage::map_region({info(run.file).path, layout.header_bytes, layout.tokens * width});
  });
  return mapping.slot ? mapping.bytes.data() + (run.tokens.begin * width) : nullptr;
}

Buffer TokenFiles::load(const TokenRun& run, const BufferPool& pool) const {
  const TokenLayout& layout = layouts_[run.file];
  const int64_t width = size_of(layout.dtype);
  Buffer bytes = pool.allocate(run.tokens.size() * width);
  if (bytes.size() > 0) {
    set_.open(layout.file)
        ->read(layout.header_bytes + (run.tokens.begin * width), bytes.as<std::byte>());
  }
  return bytes;
}

void TokenFiles::widen(std::span<const TokenRun> runs, std::byte* out,
                       const BufferPool& pool) const {
  std::vector<const std::byte*> starts(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    starts[i] = find(runs[i]);
    __builtin_prefetch(starts[i]);
  }
  for (size_t first = 0, end = 0; first < runs.size(); first = end) {
    const DType dtype = layouts_[runs[first].file].dtype;
    // Runs that follow or overlap each other share one read.
    TokenRun all = runs[first];
    for (++end; starts[first] == nullptr && end < runs.size(); ++end) {
      const auto& [file, tokens] = runs[end];
      if (file != all.file || tokens.begin < all.tokens.begin || tokens.begin > all.tokens.end)
        break;
      all.tokens.end = std::max(all.tokens.end, tokens.end);
    }
    const Buffer loaded = starts[first] == nullptr ? load(all, pool) : Buffer();
    const std::byte* const start = starts[first] == nullptr ? loaded.data() : starts[first];
    for (const auto& [file, tokens] : runs.subspan(first, end - first)) {
      const std::byte* const from = start + ((tokens.begin - all.tokens.begin) * size_of(dtype));
      if (const auto overflow = convert(from, dtype, out, DType::kInt64, tokens.size())) {
        fail<DataError>("token {} of '{}' is {}, which int64 cannot hold; check the dtype",
                        tokens.begin + overflow->index, info(file).path, overflow->value);
      }
      out += tokens.size() * int64_t{sizeof(int64_t)};
    }
  }
}

}  // namespace headrace::formats
