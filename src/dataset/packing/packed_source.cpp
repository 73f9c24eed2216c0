#include "dataset/packing/packed_source.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "core/column/cells.h"
#include "core/column/convert.h"
#include "core/column/padding.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/vector_clones.h"
#include "dataset/packing/document_reader.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {
namespace {

/// The part of one document that a pack holds. The separator counts as a document's last token.
struct Segment {
  size_t list = 0;  ///< Its place among the lists that were read.
  int64_t document = 0;
  Range tokens;
};

HEADRACE_VECTOR_CLONES void count_from(int64_t first, int64_t step, std::span<int64_t> out) {
  for (int64_t& number : out) number = std::exchange(first, first + step);
}

class PackedSource : public formats::Source {
 public:
  PackedSource(formats::SourcePtr origin, const PackRule& rule, PackIndex index,
               std::vector<PackedColumn> columns)
      : origin_(std::move(origin)),
        rule_(rule),
        index_(std::move(index)),
        columns_(std::move(columns)) {
    const formats::Manifest& below = origin_->manifest();
    for (const PackedColumn& column : columns_) manifest_.schema.push_back(column.field);
    for (const char* name : {"position_ids", "segment_ids"})
      manifest_.schema.push_back({.name = name, .dtype = DType::kInt64, .shape = {rule.length}});
    for (const Field& field : manifest_.schema)
      manifest_.row_bytes += manifest_.cell_bytes.emplace_back(field.row_bytes());
    manifest_.fingerprint = Fingerprint()
                                .add(below.fingerprint)
                                .add(fmt::format("pack {} {}", rule.text(), index_.hash()))
                                .hex();
    manifest_.title = below.title;
    manifest_.random_access = below.random_access;
    manifest_.remote = below.remote;
    manifest_.in_memory = below.in_memory;
    manifest_.stored = below.stored;
    add_blocks();
  }

  [[nodiscard]] std::string identity() const override {
    Fingerprint hash;
    hash.add(origin_->identity()).add(manifest_.fingerprint);
    for (const PackedColumn& column : columns_) {
      hash.add(text_of(column.pad)).add(text_of(column.separator));
      hash.add(fmt::format("{} {}", column.masks_first, column.masks_separator));
    }
    return hash.hex();
  }

  [[nodiscard]] std::unique_ptr<formats::Scanner> scan(Range ids, std::span<const int> columns,
                                                       const BufferPool& pool) const override {
    // Over a network, many packs take far fewer requests if their documents are read in order.
    if (manifest_.random_access && (!manifest_.remote || ids.size() == 1))
      return Source::scan(ids, columns, pool);
    return std::make_unique<PackScanner>(*this, ids, columns, pool);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    std::vector<int64_t> documents;
    std::vector<size_t> starts = {0};
    for (const int64_t id : ids) {
      index_.add_documents(id, documents);
      starts.push_back(documents.size());
    }
    DocumentReader reader(*origin_, inputs_for(columns), pool);
    const std::vector<DocumentLists> lists = reader.take(documents);
    for (size_t row = 0; row < ids.size(); ++row) {
      const std::span own = std::span(documents).first(starts[row + 1]);
      write_row(segments_of(ids[row], own, starts[row], lists), lists, columns, out,
                static_cast<int64_t>(row));
    }
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    const std::vector<int> inputs = inputs_for(columns);
    if (manifest_.random_access && !manifest_.remote) return origin_->scanner_bytes(inputs);
    int64_t document_bytes = 0;
    for (const int input : inputs)
      document_bytes += origin_->manifest().cell_bytes[input] + int64_t{sizeof(Cell)};
    const int64_t documents = manifest_.rows() > 0 ? index_.scope(0).size() : 0;
    return origin_->scanner_bytes(inputs) + (3 * kDocumentTileBytes) + (documents * document_bytes);
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }

  [[nodiscard]] std::string locate(int64_t id) const override {
    std::vector<int64_t> documents;
    index_.add_documents(id, documents);
    return fmt::format("pack {}, which starts with {}", id, origin_->locate(documents.front()));
  }

 private:
  class PackScanner : public formats::Scanner {
   public:
    PackScanner(const PackedSource& source, Range ids, std::span<const int> columns,
                const BufferPool& pool)
        : source_(source),
          columns_(columns.begin(), columns.end()),
          reader_(*source.origin_, source.inputs_for(columns), pool),
          ids_(ids) {}

    void next(int64_t rows, std::span<Column> out) override {
      const PackIndex& index = source_.index_;
      const int64_t end = index.scope(ids_.end - 1).end;
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t id = ids_.begin++;
        std::vector<int64_t> documents;
        index.add_documents(id, documents);
        const std::vector<DocumentLists> lists = reader_.scan(documents, index.scope(id), end);
        source_.write_row(source_.segments_of(id, documents, 0, lists), lists, columns_, out, row);
      }
    }

   private:
    const PackedSource& source_;
    std::vector<int> columns_;
    DocumentReader reader_;
    Range ids_;
  };

  /// A block has the packs whose scopes start in one block of the origin. So a scan enters each of
  /// the origin's blocks near its start, which matters where that is a whole compressed file.
  void add_blocks() {
    const auto ids = std::views::iota(int64_t{0}, index_.counts().rows);
    for (const int64_t start : origin_->manifest().block_starts) {
      const int64_t id =
          std::ranges::lower_bound(ids, start, {},
                                   [&](int64_t pack) { return index_.scope(pack).begin; }) -
          ids.begin();
      if (id > manifest_.rows()) manifest_.block_starts.push_back(id);
    }
  }

  /// Returns the origin's columns among `columns`. If there is none, one is read for its lengths.
  [[nodiscard]] std::vector<int> inputs_for(std::span<const int> columns) const {
    std::vector<int> inputs;
    std::ranges::copy_if(columns, std::back_inserter(inputs),
                         [&](int column) { return column < std::ssize(columns_); });
    return inputs.empty() ? std::vector{0} : inputs;
  }

  /// The pack's documents are those of `documents` from `first` on.
  [[nodiscard]] std::vector<Segment> segments_of(int64_t id, std::span<const int64_t> documents,
                                                 size_t first,
                                                 std::span<const DocumentLists> lists) const {
    const PackIndex::Pack& pack = index_.pack(id);
    std::vector<Segment> segments;
    segments.reserve(documents.size() - first);
    int64_t room = rule_.length;
    bool intact = true;
    for (size_t i = first; i < documents.size(); ++i) {
      const int64_t items = lists.front()[i].items;
      const int64_t tokens = items + (rule_.separated ? 1 : 0);
      int64_t begin = i == first ? pack.offset : 0;
      if (pack.offset == PackIndex::Pack::kLastPieces)
        begin = std::max<int64_t>(tokens - 1, 0) / rule_.length * rule_.length;
      const int64_t end = std::min(tokens, begin + room);
      for (const DocumentLists& column : lists) intact &= column[i].items == items;
      intact &= end == tokens || i + 1 == documents.size();
      if (end <= begin) continue;
      segments.push_back({i, documents[i], {begin, end}});
      room -= end - begin;
    }
    if (!intact || rule_.length - room != pack.tokens) {
      fail<DataError>(
          "the documents of {} have other lengths than when they were packed; a function before "
          "pack must give the same result each time",
          locate(id));
    }
    return segments;
  }

  void write_row(std::span<const Segment> segments, std::span<const DocumentLists> lists,
                 std::span<const int> columns, std::span<Column> out, int64_t row) const {
    for (size_t i = 0, input = 0; i < columns.size(); ++i) {
      const int64_t bytes = manifest_.cell_bytes[columns[i]];
      const std::span<std::byte> to = out[i].values.as<std::byte>().subspan(row * bytes, bytes);
      if (columns[i] < std::ssize(columns_)) {
        write_tokens(segments, lists[input++], columns_[columns[i]], to);
        continue;
      }
      const bool positions = columns[i] == std::ssize(columns_);
      std::span<int64_t> rest =
          out[i].values.as<int64_t>().subspan(row * rule_.length, rule_.length);
      int64_t number = 0;
      for (const Segment& segment : segments) {
        count_from(positions ? 0 : ++number, positions ? 1 : 0, rest.first(segment.tokens.size()));
        rest = rest.subspan(segment.tokens.size());
      }
      std::ranges::fill(rest, 0);
    }
  }

  void write_tokens(std::span<const Segment> segments, const DocumentLists& lists,
                    const PackedColumn& column, std::span<std::byte> out) const {
    const int64_t width = std::ssize(column.pad);
    std::byte* to = out.data();
    for (const Segment& segment : segments) {
      const formats::StoredList& list = lists[segment.list];
      const int64_t items = std::min(segment.tokens.end, list.items) - segment.tokens.begin;
      write_items(segment, list, items, column.field, to);
      if (segment.tokens.end > list.items) {
        const bool masked = column.masks_separator && items > 0 &&
                            std::memcmp(to + ((items - 1) * width), column.pad.data(), width) == 0;
        std::ranges::copy(masked ? column.pad : column.separator, to + (items * width));
      }
      if (column.masks_first) std::ranges::copy(column.pad, to);
      to += segment.tokens.size() * width;
    }
    fill_with(out.subspan(to - out.data()), column.pad);
  }

  void write_items(const Segment& segment, const formats::StoredList& list, int64_t items,
                   const Field& field, std::byte* to) const {
    if (items == 0) return;
    const int64_t width = size_of(list.dtype);
    const std::byte* from = list.values + (segment.tokens.begin * width);
    std::vector<std::byte> aligned;
    if (list.dtype != field.dtype && reinterpret_cast<uintptr_t>(from) % width != 0) {
      aligned.assign(from, from + (items * width));
      from = aligned.data();
    }
    if (const auto overflow = convert(from, list.dtype, to, field.dtype, items))
      fail_overflow(field, *overflow, origin_->locate(segment.document), field.dtype);
  }

  formats::SourcePtr origin_;
  PackRule rule_;
  PackIndex index_;
  std::vector<PackedColumn> columns_;
};

}  // namespace

formats::SourcePtr packed_source(formats::SourcePtr origin, const PackRule& rule, PackIndex index,
                                 std::vector<PackedColumn> columns) {
  return std::make_shared<PackedSource>(std::move(origin), rule, std::move(index),
                                        std::move(columns));
}

}  // namespace headrace::dataset
