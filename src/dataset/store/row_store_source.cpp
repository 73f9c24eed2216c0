#include "dataset/store/row_store_source.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace headrace::dataset {
namespace {

class RowStoreSource : public formats::Source {
 public:
  RowStoreSource(const ScanPipeline& pipeline, storage::CacheEntry entry, bool mapped)
      : origin_(pipeline.input.source),
        key_(pipeline.key()),
        layout_(pipeline.layout),
        entry_(std::move(entry)) {
    manifest_ = pipeline.manifest();
    manifest_.remote = false;
    manifest_.stored = true;
    manifest_.in_memory = mapped;
    manifest_.schema = schema_of(pipeline.executor.outputs());
    manifest_.cell_bytes.clear();
    // The real size of ragged cells is known now; it is shared out as the estimates were.
    const int64_t mean_bytes = divide_up(entry_.size(), manifest_.rows());
    const int64_t index_bytes = layout_.ragged() ? sizeof(RecordPlace) : 0;
    const double scale =
        static_cast<double>(mean_bytes - index_bytes - layout_.fixed_bytes()) /
        static_cast<double>(std::max<int64_t>(pipeline.record_bytes - layout_.fixed_bytes(), 1));
    for (const NodePtr& node : pipeline.executor.outputs()) {
      const auto bytes = static_cast<double>(node->cell_bytes);
      manifest_.cell_bytes.push_back(
          static_cast<int64_t>(node->field.ragged() ? bytes * scale : bytes));
    }
    manifest_.random_access = mapped || mean_bytes >= formats::kMinRandomRowBytes;
    if (mapped) mapping_ = entry_.map();
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    std::vector<const std::byte*> records(ids.size());
    const Buffer owner =
        mapping_.data() != nullptr ? point(ids, records) : load(ids, records, pool);
    layout_.unpack(records, columns, out);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (manifest_.schema[columns[i]].ragged()) out[i].owners = {owner};
    }
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> /*columns*/) const override {
    return mapping_.data() != nullptr ? 0 : 2 * kMiB;
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }

  [[nodiscard]] std::string identity() const override { return key_; }

  [[nodiscard]] std::string locate(int64_t id) const override { return origin_->locate(id); }

 private:
  void require_intact(bool intact) const {
    if (intact) return;
    fail<IoError>("the cached rows of '{}' are damaged; run `headrace cache clear`",
                  manifest_.title);
  }

  void check(const RecordPlace& place) const {
    require_intact(place.offset >= 0 && place.bytes >= layout_.fixed_bytes() &&
                   place.bytes <= entry_.size() - place.offset);
  }

  Buffer point(std::span<const int64_t> ids, std::span<const std::byte*> records) const {
    const std::byte* const base = mapping_.data();
    if (!layout_.ragged()) {
      std::ranges::transform(
          ids, records.begin(),
          [base, stride = layout_.fixed_bytes()](int64_t id) { return base + (id * stride); });
      return {};
    }
    const auto index = mapping_.as<const RecordPlace>();
    for (size_t i = 0; i < ids.size(); ++i) {
      check(index[ids[i]]);
      records[i] = base + index[ids[i]].offset;
      __builtin_prefetch(records[i]);
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      require_intact(layout_.record_bytes(records[i]) == index[ids[i]].bytes);
    }
    return mapping_;
  }

  /// The places of `ids` in the file, with one read for each run of consecutive ids.
  [[nodiscard]] std::vector<RecordPlace> places_of(std::span<const int64_t> ids) const {
    std::vector<RecordPlace> places(ids.size());
    if (!layout_.ragged()) {
      const int64_t stride = layout_.fixed_bytes();
      for (size_t i = 0; i < ids.size(); ++i) places[i] = {ids[i] * stride, stride};
      return places;
    }
    for (size_t first = 0, end = 0; first < ids.size(); first = end) {
      for (++end; end < ids.size() && ids[end] == ids[end - 1] + 1;) ++end;
      entry_.read(ids[first] * int64_t{sizeof(RecordPlace)},
                  std::as_writable_bytes(std::span(places).subspan(first, end - first)));
    }
    for (const RecordPlace& place : places) check(place);
    return places;
  }

  Buffer load(std::span<const int64_t> ids, std::span<const std::byte*> records,
              const BufferPool& pool) const {
    const std::vector<RecordPlace> places = places_of(ids);
    int64_t total = 0;
    for (const RecordPlace& place : places) total += place.bytes;
    Buffer buffer = pool.allocate(total);
    std::byte* to = buffer.data();
    for (size_t i = 0; i < places.size();) {
      const int64_t offset = places[i].offset;
      int64_t bytes = 0;
      for (; i < places.size() && places[i].offset == offset + bytes; ++i) {
        records[i] = to + bytes;
        bytes += places[i].bytes;
      }
      entry_.read(offset, {to, static_cast<size_t>(bytes)});
      to += bytes;
    }
    for (size_t i = 0; i < places.size(); ++i) {
      require_intact(layout_.record_bytes(records[i]) == places[i].bytes);
    }
    return buffer;
  }

  std::shared_ptr<const formats::Source> origin_;
  std::string key_;
  RecordLayout layout_;
  storage::CacheEntry entry_;
  Buffer mapping_;
};

}  // namespace

std::shared_ptr<const formats::Source> row_store_source(const ScanPipeline& pipeline,
                                                        storage::CacheEntry entry, bool mapped) {
  return std::make_shared<RowStoreSource>(pipeline, std::move(entry), mapped);
}

}  // namespace headrace::dataset
