#include "formats/views/filtered_source.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "core/column/cells.h"
#include "core/column/field_lookup.h"
#include "core/fail.h"
#include "core/host.h"
#include "core/progress.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "formats/views/predicate.h"
#include "formats/views/subset_source.h"

namespace headrace::formats {
namespace {

class Bitmap : public Selection {
 public:
  explicit Bitmap(std::vector<uint64_t> words) : words_(std::move(words)) {
    int64_t kept = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      if (i % kGroupWords == 0) kept_before_group_.push_back(kept);
      kept += std::popcount(words_[i]);
    }
  }

  [[nodiscard]] uint64_t word(int64_t index) const override { return words_[index]; }

  [[nodiscard]] int64_t kept_before(int64_t index) const override {
    int64_t kept = kept_before_group_[index / kGroupWords];
    for (int64_t i = index - (index % kGroupWords); i < index; ++i)
      kept += std::popcount(words_[i]);
    return kept;
  }

  [[nodiscard]] int64_t word_holding(int64_t kept) const override {
    const auto group = std::prev(std::ranges::upper_bound(kept_before_group_, kept));
    int64_t index = (group - kept_before_group_.begin()) * kGroupWords;
    for (kept -= *group; kept >= std::popcount(words_[index]); ++index) {
      kept -= std::popcount(words_[index]);
    }
    return index;
  }

  /// The source that was filtered has the filters in its own.
  [[nodiscard]] std::string fingerprint() const override { return "filtered"; }

 private:
  static constexpr int64_t kGroupWords = 8;

  std::vector<uint64_t> words_;
  std::vector<int64_t> kept_before_group_;
};

class Filtering {
 public:
  Filtering(const Source& source, const Filters& filters)
      : words((source.manifest().rows() / 64) + 1),
        source_(source),
        schema_(source.manifest().schema) {
    for (const std::vector<Condition>& conditions : filters) {
      std::vector<Test>& tests = alternatives_.emplace_back();
      for (const Condition& condition : conditions) {
        const auto column = static_cast<int>(field_index(schema_, condition.column));
        const size_t slot = std::ranges::find(columns_, column) - columns_.begin();
        if (slot == columns_.size()) columns_.push_back(column);
        tests.push_back({Predicate(condition, schema_[column]), slot});
      }
    }
  }

  void filter_block(int64_t block) {
    constexpr int64_t kTileRows = 4096;
    const BufferPool pool(16 * kMiB);
    const Range ids = source_.manifest().block_ids(block);
    const std::unique_ptr<Scanner> scanner = source_.scan(ids, columns_, pool);
    for (int64_t first = ids.begin; first < ids.end; first += kTileRows) {
      check_cancelled();
      const Range tile{first, std::min(ids.end, first + kTileRows)};
      std::vector<Column> values(columns_.size());
      for (size_t i = 0; i < columns_.size(); ++i) {
        const Field& field = schema_[columns_[i]];
        if (!field.ragged()) values[i].values = pool.allocate(tile.size() * field.row_bytes());
      }
      scanner->next(tile.size(), values);
      for (const std::vector<Test>& tests : alternatives_) keep_passing(tests, values, tile);
    }
  }

  std::vector<uint64_t> words;

 private:
  struct Test {
    Predicate test;
    size_t slot;
  };

  void keep_passing(const std::vector<Test>& tests, const std::vector<Column>& values, Range ids) {
    std::vector<uint8_t> failed(ids.size());
    for (const Test& test : tests) {
      const std::vector<uint8_t> passed = run(test, values[test.slot], ids);
      for (size_t row = 0; row < failed.size(); ++row) failed[row] |= passed[row] ^ 1;
    }
    uint64_t bits = 0;
    for (int64_t id = ids.begin; id < ids.end; ++id) {
      if (failed[id - ids.begin] == 0) bits |= uint64_t{1} << (id % 64);
      if (id % 64 == 63 || id + 1 == ids.end)
        std::atomic_ref(words[id / 64]) |= std::exchange(bits, 0);
    }
  }

  [[nodiscard]] std::vector<uint8_t> run(const Test& test, const Column& column, Range ids) const {
    const Field& field = schema_[columns_[test.slot]];
    const int64_t width = size_of(field.dtype);
    std::vector<uint8_t> passed(ids.size());
    for (int64_t row = 0; row < ids.size(); ++row) {
      passed[row] = static_cast<uint8_t>(
          field.ragged()
              ? test.test.passes(text_of(column.cells[row]))
              : test.test.passes(load_exact(column.values.data() + (row * width), field.dtype)));
    }
    for (const MissingValue& gap : column.gaps) {
      if (!gap.damage.empty()) {
        fail<DataError>("cannot filter by column '{}' in {}: {}", field.name,
                        source_.locate(ids.begin + gap.row), gap.damage);
      }
      passed[gap.row] = static_cast<uint8_t>(test.test.passes_null());
    }
    return passed;
  }

  const Source& source_;
  const Schema& schema_;
  std::vector<int> columns_;
  std::vector<std::vector<Test>> alternatives_;
};

}  // namespace

SourcePtr filtered_source(SourcePtr origin, const Filters& filters) {
  const Manifest& manifest = origin->manifest();
  Filtering filtering(*origin, filters);
  Progress progress("filtering " + manifest.title, manifest.rows(), "rows");
  parallel_for(manifest.blocks(), manifest.remote ? 32 : std::min(usable_cpus(), 16),
               [&](int64_t block, int /*worker*/) {
                 filtering.filter_block(block);
                 progress.add(manifest.block_ids(block).size());
               });
  return subset_source(std::move(origin), std::make_shared<Bitmap>(std::move(filtering.words)));
}

}  // namespace headrace::formats
