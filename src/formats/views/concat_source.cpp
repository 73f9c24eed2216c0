#include "formats/views/concat_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/column/row_copy.h"
#include "core/fingerprint.h"
#include "core/for_each_group.h"
#include "formats/values/mapped_rows.h"

namespace headrace::formats {
namespace {

class ConcatSource : public Source {
 public:
  explicit ConcatSource(std::vector<SourcePtr> parts) : parts_(std::move(parts)) {
    const Manifest& first = parts_.front()->manifest();
    manifest_.schema = first.schema;
    manifest_.title = fmt::format("{} and {} more", first.title, parts_.size() - 1);
    manifest_.random_access = manifest_.in_memory = manifest_.stored = true;
    Fingerprint fingerprint;
    fingerprint.add("concat");
    for (const SourcePtr& part : parts_) {
      const Manifest& own = part->manifest();
      fingerprint.add(own.fingerprint).add(own.rows());
      first_ids_.push_back(manifest_.rows());
      first_blocks_.push_back(manifest_.blocks());
      for (const int64_t end : std::span(own.block_starts).subspan(1))
        manifest_.block_starts.push_back(first_ids_.back() + end);
      if (own.rows() == 0) continue;
      manifest_.random_access &= own.random_access;
      manifest_.in_memory &= own.in_memory;
      manifest_.stored &= own.stored;
      manifest_.remote |= own.remote;
    }
    manifest_.fingerprint = fingerprint.hex();
    manifest_.row_bytes = mean_by_rows([](const Manifest& own) { return own.row_bytes; });
    for (size_t i = 0; i < manifest_.schema.size(); ++i) {
      manifest_.cell_bytes.push_back(
          mean_by_rows([i](const Manifest& own) { return own.cell_bytes[i]; }));
    }
  }

  [[nodiscard]] std::string identity() const override {
    Fingerprint hash;
    hash.add("concat");
    for (const SourcePtr& part : parts_) hash.add(part->identity());
    return hash.hex();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    const size_t part = part_of(ids.begin);
    return parts_[part]->scan({ids.begin - first_ids_[part], ids.end - first_ids_[part]}, columns,
                              pool);
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    int64_t most = 0;
    for (const SourcePtr& part : parts_) most = std::max(most, part->scanner_bytes(columns));
    return most;
  }

  [[nodiscard]] int64_t encoded_bytes(int column, int64_t entry_bytes) const override {
    int64_t most = 0;
    for (const SourcePtr& part : parts_)
      most = std::max(most, part->encoded_bytes(column, entry_bytes));
    return most;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    const size_t part = part_of(manifest_.block_starts[block]);
    return parts_[part]->cell_bytes(block - first_blocks_[part], column);
  }

  [[nodiscard]] uint8_t value_width(int column) const override {
    uint8_t width = 1;
    for (const SourcePtr& part : parts_) width = std::max(width, part->value_width(column));
    return width;
  }

  [[nodiscard]] bool may_have_gaps(int column) const override {
    return std::ranges::any_of(parts_,
                               [&](const SourcePtr& part) { return part->may_have_gaps(column); });
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    if (take_mapped_rows(*this, ids, columns, out)) return;
    std::vector<int32_t> part_of_row;
    std::vector<int64_t> own_ids;
    for (const int64_t id : ids) {
      part_of_row.push_back(static_cast<int32_t>(part_of(id)));
      own_ids.push_back(id - first_ids_[part_of_row.back()]);
    }
    if (!ids.empty() && std::ranges::count(part_of_row, part_of_row[0]) == std::ssize(ids)) {
      parts_[part_of_row[0]]->take(own_ids, columns, out, pool);
      return;
    }
    int64_t array_bytes = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Field& field = manifest_.schema[columns[i]];
      if (field.ragged()) {
        out[i].cells.resize(ids.size());
      } else {
        array_bytes += field.row_bytes();
      }
    }
    std::vector<Column> own(columns.size());
    std::vector<int64_t> wanted;
    const auto take_rows = [&](int32_t part, std::span<const int64_t> rows) {
      wanted.clear();
      for (const int64_t row : rows) wanted.push_back(own_ids[row]);
      const bool in_place = rows.size() == 1;
      for (size_t i = 0; i < columns.size(); ++i) {
        const Field& field = manifest_.schema[columns[i]];
        own[i] = in_place && !field.ragged()
                     ? Column{out[i].values.slice(rows[0] * field.row_bytes(), field.row_bytes())}
                     : allocate_column(field, std::ssize(rows), pool);
      }
      parts_[part]->take(wanted, columns, own, pool);
      for (size_t i = 0; i < columns.size(); ++i)
        scatter_rows(own[i], manifest_.schema[columns[i]], rows, out[i]);
    };
    // A call for each large row costs less than copying it once more.
    if (array_bytes < kMinRandomRowBytes) return for_each_group(part_of_row, take_rows);
    for (int64_t row = 0; row < std::ssize(ids); ++row) take_rows(part_of_row[row], {&row, 1});
  }

  [[nodiscard]] bool find_lists(std::span<const int64_t> ids, int column,
                                std::span<StoredList> out) const override {
    std::vector<int64_t> own;
    for (size_t first = 0; first < ids.size();) {
      const size_t part = part_of(ids[first]);
      own.clear();
      for (size_t i = first; i < ids.size() && part_of(ids[i]) == part; ++i)
        own.push_back(ids[i] - first_ids_[part]);
      if (!parts_[part]->find_lists(own, column, out.subspan(first, own.size()))) return false;
      first += own.size();
    }
    return true;
  }
  [[nodiscard]] const std::vector<SourcePtr>& parts() const { return parts_; }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const size_t part = part_of(id);
    return parts_[part]->locate(id - first_ids_[part]);
  }

 private:
  /// An empty part starts at the same id as the next one, which this finds.
  [[nodiscard]] size_t part_of(int64_t id) const {
    return std::ranges::upper_bound(first_ids_, id) - first_ids_.begin() - 1;
  }

  /// The default window depends on the mean size of a row, so this rule must never change.
  template <typename Measure>
  [[nodiscard]] int64_t mean_by_rows(const Measure& measure) const {
    const int64_t rows = manifest_.rows();
    if (rows == 0) return measure(parts_.front()->manifest());
    __int128_t total = 0;
    for (const SourcePtr& part : parts_)
      total += __int128_t{measure(part->manifest())} * part->manifest().rows();
    return static_cast<int64_t>((total + rows - 1) / rows);
  }

  std::vector<SourcePtr> parts_;
  std::vector<int64_t> first_ids_;
  std::vector<int64_t> first_blocks_;
};

}  // namespace

SourcePtr concat_source(std::vector<SourcePtr> parts) {
  return std::make_shared<ConcatSource>(std::move(parts));
}

std::vector<SourcePtr> parts_of_concat(const Source& source) {
  const auto* const concat = dynamic_cast<const ConcatSource*>(&source);
  return concat != nullptr ? concat->parts() : std::vector<SourcePtr>();
}

}  // namespace headrace::formats
