#include "formats/views/subset_source.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "core/column/cells.h"
#include "core/column/row_copy.h"
#include "core/memory/fixed_copy.h"
#include "core/thread/cancellation.h"
#include "formats/views/view_source.h"

namespace headrace::formats {
namespace {

/// The origin's rows are read about so much at a time.
constexpr int64_t kTileBytes = 256 * kKiB;

/// Goes through the kept ids, from the one with `first` others before it.
class KeptIds {
 public:
  KeptIds(const Selection& selection, int64_t first)
      : selection_(selection),
        index_(selection.word_holding(first)),
        bits_(selection.word(index_)) {
    for (int64_t i = selection.kept_before(index_); i < first; ++i) bits_ &= bits_ - 1;
  }

  int64_t next() {
    while (bits_ == 0) bits_ = selection_.word(++index_);
    const int64_t id = (64 * index_) + std::countr_zero(bits_);
    bits_ &= bits_ - 1;
    return id;
  }

 private:
  const Selection& selection_;
  int64_t index_;
  uint64_t bits_;
};

class SubsetScanner : public Scanner {
 public:
  SubsetScanner(const Source& origin, const Selection& selection, Range ids,
                std::span<const int> columns, const BufferPool& pool)
      : kept_(selection, ids.begin), next_id_(KeptIds(selection, ids.begin).next()), pool_(pool) {
    const int64_t end = KeptIds(selection, ids.end - 1).next() + 1;
    scanner_ = origin.scan({next_id_, end}, columns, pool);
    int64_t row_bytes = 1;
    for (const int column : columns) {
      fields_.push_back(&origin.manifest().schema[column]);
      cells_.emplace_back(pool);
      row_bytes += origin.cell_bytes(origin.manifest().block_of(next_id_), column);
    }
    tile_rows_ = std::clamp<int64_t>(kTileBytes / row_bytes, 1, 8192);
  }

  void next(int64_t rows, std::span<Column> out) override {
    std::vector<DictionaryColumn> unwanted(out.size());
    read(rows, out, unwanted, [this](int64_t count, std::span<Column> tile, auto /*encoded*/) {
      scanner_->next(count, tile);
    });
  }

  void next_encoded(int64_t rows, std::span<Column> out,
                    std::span<DictionaryColumn> encoded) override {
    read(rows, out, encoded, std::bind_front(&Scanner::next_encoded, scanner_.get()));
  }

 private:
  template <typename ReadTile>
  void read(int64_t rows, std::span<Column> out, std::span<DictionaryColumn> encoded,
            const ReadTile& read_tile) {
    std::vector<int64_t> ids(rows);
    for (int64_t& id : ids) id = kept_.next();
    for (auto first = ids.begin(); first != ids.end();) {
      check_cancelled();
      const int64_t row = first - ids.begin();
      const int64_t count = std::min(tile_rows_, ids.back() + 1 - next_id_);
      const auto last = std::lower_bound(first, ids.end(), next_id_ + count);
      std::vector<Column> tile(out.size());
      std::vector<DictionaryColumn> encoded_tile(out.size());
      for (size_t i = 0; i < out.size(); ++i) {
        tile[i] = allocate_column(*fields_[i], count, pool_);
        encoded_tile[i].wanted = encoded[i].wanted && (row == 0 || encoded[i].dictionary);
      }
      read_tile(count, tile, std::span(encoded_tile));
      for (size_t i = 0; i < out.size(); ++i) {
        if (encoded[i].dictionary && encoded[i].dictionary != encoded_tile[i].dictionary)
          decode_so_far(i, std::exchange(encoded[i], {}), row, out[i]);
        const DictionaryColumn& given = encoded_tile[i];
        if (given.dictionary && encoded[i].wanted) {
          copy_indices(given, {first, last}, {row, rows}, encoded[i]);
          continue;
        }
        if (given.dictionary)
          given.dictionary->decode(given.indices.as<uint32_t>(), tile[i], pool_);
        copy(i, tile[i], {first, last}, row, out[i]);
      }
      next_id_ += count;
      first = last;
    }
    for (size_t i = 0; i < out.size(); ++i) {
      if (fields_[i]->ragged() && !encoded[i].dictionary) cells_[i].finish(out[i]);
    }
  }

  /// Like `copy`, for indices. `rows` runs from the first row to fill to the end of the column.
  void copy_indices(const DictionaryColumn& tile, std::span<const int64_t> ids, Range rows,
                    DictionaryColumn& out) const {
    if (!out.dictionary) {
      out.dictionary = tile.dictionary;
      out.indices = pool_.allocate(rows.end * int64_t{sizeof(uint32_t)});
    }
    std::ranges::transform(ids, out.indices.as<uint32_t>().begin() + rows.begin,
                           [from = tile.indices.as<uint32_t>(), first = next_id_](int64_t id) {
                             return from[id - first];
                           });
  }

  /// Turns the first `rows` indices into values, when the origin has left their dictionary.
  void decode_so_far(size_t column, const DictionaryColumn& encoded, int64_t rows, Column& out) {
    encoded.dictionary->decode(encoded.indices.as<uint32_t>().first(rows), out, pool_);
    for (const Cell cell : out.cells) {
      cells_[column].append(cell);
      cells_[column].close_cell();
    }
  }

  /// Copies `ids` from a tile that starts at `next_id_` to the rows of `out` from `row` on.
  void copy(size_t column, Column& tile, std::span<const int64_t> ids, int64_t row, Column& out) {
    for (MissingValue& gap : tile.gaps) {
      const auto place = std::ranges::lower_bound(ids, next_id_ + gap.row);
      if (place == ids.end() || *place != next_id_ + gap.row) continue;
      gap.row = row + (place - ids.begin());
      out.gaps.push_back(std::move(gap));
    }
    if (fields_[column]->ragged()) {
      for (const int64_t id : ids) {
        cells_[column].append(tile.cells[id - next_id_]);
        cells_[column].close_cell();
      }
      return;
    }
    const int64_t width = fields_[column]->row_bytes();
    with_fixed_copy(width, [&](const auto& copy_row) {
      std::byte* to = out.values.data() + (row * width);
      for (const int64_t id : ids) {
        copy_row(to, tile.values.data() + ((id - next_id_) * width));
        to += width;
      }
    });
  }

  KeptIds kept_;
  int64_t next_id_;  ///< Of the origin's scanner.
  BufferPool pool_;
  std::unique_ptr<Scanner> scanner_;
  std::vector<const Field*> fields_;
  std::vector<CellWriter> cells_;
  int64_t tile_rows_;
};

class SubsetSource : public ViewSource {
 public:
  SubsetSource(SourcePtr origin, std::shared_ptr<const Selection> selection)
      : ViewSource(std::move(origin)), selection_(std::move(selection)) {
    for (const int64_t start : origin_->manifest().block_starts) {
      const uint64_t below = selection_->word(start / 64) & ((uint64_t{1} << (start % 64)) - 1);
      const int64_t kept = selection_->kept_before(start / 64) + std::popcount(below);
      if (kept > manifest_.rows()) manifest_.block_starts.push_back(kept);
    }
    manifest_.fingerprint =
        Fingerprint().add(manifest_.fingerprint).add(selection_->fingerprint()).hex();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    if (manifest_.random_access) return Source::scan(ids, columns, pool);
    return std::make_unique<SubsetScanner>(*origin_, *selection_, ids, columns, pool);
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    return origin_->scanner_bytes(columns) + (2 * kTileBytes);
  }

 private:
  [[nodiscard]] int64_t origin_id(int64_t id) const override {
    return KeptIds(*selection_, id).next();
  }

  std::shared_ptr<const Selection> selection_;
};

}  // namespace

SourcePtr subset_source(SourcePtr origin, std::shared_ptr<const Selection> selection) {
  return std::make_shared<SubsetSource>(std::move(origin), std::move(selection));
}

}  // namespace headrace::formats
