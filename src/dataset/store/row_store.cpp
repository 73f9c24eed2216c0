#include "dataset/store/row_store.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "dataset/store/row_store_source.h"
#include "headrace/byte_size.h"
#include "headrace/warning.h"
#include "storage/cache/host_cache.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kPlaceBytes = sizeof(RecordPlace);

std::string describe(const ScanPipeline& pipeline) {
  std::string text =
      fmt::format("{} rows of {}:", pipeline.manifest().rows(), pipeline.manifest().title);
  constexpr size_t kMaxColumns = 4;
  const std::vector<NodePtr>& columns = pipeline.executor.outputs();
  for (size_t i = 0; i < std::min(columns.size(), kMaxColumns); ++i) {
    text += fmt::format("{} {} {}", i == 0 ? "" : ",", columns[i]->field.name,
                        columns[i]->field.type_name());
  }
  return columns.size() > kMaxColumns ? text + ", ..." : text;
}

class Builder {
 public:
  Builder(const ScanPipeline& pipeline, const Resources& limits, StageMetrics& metrics)
      : pipeline_(pipeline), limits_(limits), metrics_(metrics) {}

  /// `resident` says that the entry lives in memory, and so counts against the budget even if it is
  /// not mapped.
  int64_t build(storage::CacheEntryWriter& writer, bool resident) {
    const int64_t bytes = store_bytes(pipeline_);
    // Files' sizes are known, and so refused at once if too large; decoded sizes are a guess.
    const bool guessed = std::ranges::any_of(pipeline_.executor.outputs(), [](const NodePtr& node) {
      return node->field.kind == Kind::kImage || (node->after_shuffle && node->field.ragged());
    });
    const bool mapped = !guessed && bytes + pipeline_.reader_bytes <= limits_.memory_bytes;
    const int64_t room = limits_.memory_bytes - (mapped || resident ? bytes : 0);
    const ParallelScan scan{
        .title = "loading " + pipeline_.manifest().title,
        .threads = static_cast<int>(std::clamp<int64_t>(
            room / pipeline_.reader_bytes, 1, pipeline_.reading_threads(limits_.shared_threads)))};
    const RecordLayout& layout = pipeline_.layout;
    std::atomic<int64_t> end = layout.ragged() ? pipeline_.manifest().rows() * kPlaceBytes : bytes;
    writer.reserve(guessed ? end.load() : bytes);
    const Buffer mapping = mapped ? writer.map(bytes) : Buffer();
    scan.run(pipeline_, metrics_, [&](const Tile& tile) {
      // Ragged records can turn out larger than their estimate, and so run past the mapping.
      const auto put = [&](int64_t offset, int64_t size, const auto& fill) {
        const bool in_place = offset + size <= mapping.size();
        Buffer target = in_place ? mapping.slice(offset, size) : tile.pool.allocate(size);
        fill(target);
        if (!in_place) writer.write(offset, target.as<std::byte>());
        return target;
      };
      const int64_t rows = tile.ids.size();
      const int64_t size = layout.packed_bytes(tile.columns, rows);
      const int64_t offset =
          layout.ragged() ? end.fetch_add(size) : tile.ids.begin * pipeline_.record_bytes;
      const Buffer records =
          put(offset, size, [&](const Buffer& to) { layout.pack(tile.columns, rows, to.data()); });
      if (!layout.ragged()) return;
      put(tile.ids.begin * kPlaceBytes, rows * kPlaceBytes, [&](const Buffer& places) {
        int64_t at = 0;
        for (RecordPlace& place : places.as<RecordPlace>()) {
          place = {offset + at, layout.record_bytes(records.data() + at)};
          at += place.bytes;
        }
      });
    });
    return end;
  }

 private:
  const ScanPipeline& pipeline_;
  Resources limits_;
  StageMetrics& metrics_;
};

storage::CacheEntry find_or_build(const ScanPipeline& pipeline, const Resources& limits,
                                  StageMetrics& metrics) {
  Builder builder(pipeline, limits, metrics);
  std::string trouble;
  bool building = false;
  try {
    return storage::HostCache().open_or_build(pipeline.key(), describe(pipeline),
                                              [&](storage::CacheEntryWriter& writer) {
                                                building = true;
                                                return builder.build(writer, /*resident=*/false);
                                              });
  } catch (const storage::NoSpaceError& error) {
    trouble = error.what();
  } catch (const IoError& error) {
    if (building) throw;  // The dataset's own files would fail again.
    trouble = error.what();
  }
  constexpr std::string_view kRemedy =
      "Set HEADRACE_CACHE_DIR to a folder with room, or raise HEADRACE_CACHE_SIZE";
  try {
    storage::CacheEntry entry = storage::build_in_memory(
        limits.private_bytes - pipeline.reader_bytes, [&](storage::CacheEntryWriter& writer) {
          return builder.build(writer, /*resident=*/true);
        });
    warn(fmt::format("{}, so this process holds its own copy of '{}'. {}", trouble,
                     pipeline.manifest().title, kRemedy));
    return entry;
  } catch (const storage::NoSpaceError& error) {
    fail<storage::NoSpaceError>("cannot cache '{}': {}, and {}. {}", pipeline.manifest().title,
                                trouble, error.what(), kRemedy);
  }
}

}  // namespace

int64_t store_bytes(const ScanPipeline& pipeline) {
  const int64_t rows = pipeline.manifest().rows();
  return pipeline.bytes_of(rows) + (pipeline.layout.ragged() ? rows * kPlaceBytes : 0);
}

bool row_store_is_built(const ScanPipeline& pipeline) {
  const std::string& key = pipeline.key();
  try {
    return storage::HostCache().open(key).has_value();
  } catch (const Error&) {
    return false;  // Building the store reports what is wrong with the cache.
  }
}

RowStore open_row_store(const ScanPipeline& pipeline, const Resources& limits,
                        StageMetrics& metrics) {
  storage::CacheEntry entry = find_or_build(pipeline, limits, metrics);
  const int64_t bytes = entry.size();
  const bool mapped = bytes <= limits.memory_bytes;
  return {row_store_source(pipeline, std::move(entry), mapped), mapped ? bytes : 0};
}

}  // namespace headrace::dataset
