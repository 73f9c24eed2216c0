#include "formats/mds/source.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "core/column/field_lookup.h"
#include "core/fail.h"
#include "core/limits.h"
#include "formats/mds/encoding.h"
#include "formats/mds/shards.h"
#include "headrace/byte_size.h"

namespace headrace::formats {
namespace {

/// So many samples at the start are read to find the columns' types.
constexpr int64_t kTypedSamples = 16;

/// Where each column's value lies in the sample at `bytes`. Empty if its lengths do not add up.
std::vector<Range> value_places(const std::vector<MdsColumn>& columns, Range bytes,
                                ByteStream& stream) {
  constexpr int64_t kLengthBytes = sizeof(uint32_t);
  const int64_t head_bytes =
      kLengthBytes *
      std::ranges::count_if(columns, [](const MdsColumn& column) { return !column.bytes; });
  if (bytes.size() > kMaxRowBytes) {
    fail<DataError>("'{}' has a sample of {}, over the limit of {} for a row", stream.info().path,
                    format_bytes(bytes.size()), format_bytes(kMaxRowBytes));
  }
  if (head_bytes > bytes.size()) return {};
  stream.seek(bytes.begin);
  const std::byte* length = stream.view(head_bytes).data();
  std::vector<Range> places;
  places.reserve(columns.size());
  int64_t at = stream.position();
  for (const MdsColumn& column : columns) {
    const int64_t size = column.bytes ? *column.bytes : load_unaligned<uint32_t>(length);
    if (!column.bytes) length += kLengthBytes;
    places.push_back({at, at + size});
    at += size;
  }
  if (at != bytes.end) places.clear();
  return places;
}

class MdsSource : public Source {
 public:
  MdsSource(const storage::FileSet& indexes, const MdsOptions& options, bool warns)
      : shards_(indexes, options, warns) {
    int64_t bytes = 0;
    bool compressed = false;
    for (size_t i = 0; i < shards_.size(); ++i) {
      manifest_.block_starts.push_back(manifest_.rows() + shards_[i].samples);
      bytes += shards_[i].raw.bytes;
      compressed = compressed || shards_.compression(i) != Compression::kNone;
    }
    manifest_.row_bytes = divide_up(bytes, std::max<int64_t>(manifest_.rows(), 1));
    manifest_.fingerprint = shards_.fingerprint();
    manifest_.title = shards_.title();
    manifest_.remote = shards_.files().file_system->remote();
    manifest_.random_access = !compressed && manifest_.row_bytes >= kMinRandomRowBytes;
    if (shards_.size() == 0) return;
    choose_columns(options.columns);
    for (size_t i = 0; i < shards_.size(); ++i) match_columns(i);
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    if (manifest_.random_access && ids.size() == 1) return Source::scan(ids, columns, pool);
    const int64_t shard = manifest_.block_of(ids.begin);
    const int64_t first = ids.begin - manifest_.block_starts[shard];
    return std::make_unique<ShardScanner>(
        *this, shard, enter(shard, {first, first + ids.size()}, pool), columns, pool);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    TileBuilder tile(manifest_.schema, columns, pool);
    const std::span<ColumnBuilder> builders = tile.start(out);
    for (const int64_t id : ids) {
      const int64_t shard = manifest_.block_of(id);
      const uint32_t* const offset =
          &shards_.all_offsets(shard)[id - manifest_.block_starts[shard]];
      ByteStream stream(shards_.files().open(shard), shards_.files().files[shard],
                        Compression::kNone, pool);
      stream.seek(offset[0]);
      if (manifest_.remote) stream.expect(offset[1] - offset[0]);
      read_sample(shard, {offset[0], offset[1]}, stream, columns, builders);
    }
    tile.finish();
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> /*columns*/) const override {
    int64_t most = 0;
    for (size_t i = 0; i < shards_.size(); ++i) {
      const int64_t offset_bytes = shards_[i].samples * int64_t{sizeof(uint32_t)};
      most = std::max(most, ByteStream::memory_bytes(shards_.files(), i, shards_.compression(i)) +
                                offset_bytes);
    }
    return most + (2 * manifest_.row_bytes);
  }

  [[nodiscard]] std::string identity() const override { return shards_.identity(); }
  [[nodiscard]] std::string stamp() const { return shards_.stamp(); }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const int64_t shard = manifest_.block_of(id);
    return fmt::format("sample {} of '{}'", id - manifest_.block_starts[shard],
                       shards_.files().files[shard].path);
  }

 private:
  /// A stream that is about to pass some samples, and their offsets.
  struct Entered {
    ByteStream stream;
    std::vector<uint32_t> offsets;
  };

  class ShardScanner : public Scanner {
   public:
    ShardScanner(const MdsSource& source, int64_t shard, Entered entered,
                 std::span<const int> columns, const BufferPool& pool)
        : source_(source),
          shard_(shard),
          entered_(std::move(entered)),
          columns_(columns.begin(), columns.end()),
          tile_(source.manifest_.schema, columns, pool) {}

    void next(int64_t rows, std::span<Column> out) override {
      const std::span<ColumnBuilder> builders = tile_.start(out);
      for (; rows > 0; --rows, ++next_) {
        const Range bytes{entered_.offsets[next_], entered_.offsets[next_ + 1]};
        source_.read_sample(shard_, bytes, entered_.stream, columns_, builders);
      }
      tile_.finish();
      // Coming to the very end is what checks a compressed shard's checksum.
      const int64_t end = source_.shards_[shard_].raw.bytes;
      if (entered_.offsets[next_] != end) return;
      entered_.stream.seek(end);
      if (!entered_.stream.at_end()) {
        fail<DataError>("'{}' is longer than the index says; fetch it again",
                        entered_.stream.info().path);
      }
    }

   private:
    const MdsSource& source_;
    int64_t shard_;
    Entered entered_;
    std::vector<int> columns_;
    TileBuilder tile_;
    size_t next_ = 0;
  };

  [[nodiscard]] Entered enter(size_t shard, Range samples, const BufferPool& pool) const {
    const Compression compression = shards_.compression(shard);
    ByteStream stream = ByteStream::through(shards_.files(), shard, compression, {}, pool);
    std::vector<uint32_t> offsets = shards_.offsets(shard, samples, stream);
    if (compression == Compression::kNone) {
      stream = ByteStream::through(shards_.files(), shard, compression,
                                   {offsets.front(), offsets.back()}, pool);
    }
    return {std::move(stream), std::move(offsets)};
  }

  void read_sample(size_t shard, Range bytes, ByteStream& stream, std::span<const int> columns,
                   std::span<ColumnBuilder> builders) const {
    const std::vector<MdsColumn>& stored = *shards_[shard].columns;
    const std::vector<Range> places = value_places(stored, bytes, stream);
    if (places.empty()) {
      for (ColumnBuilder& builder : builders) builder.put_gap("the sample's lengths do not add up");
      return;
    }
    // In the stored order, as a compressed stream cannot go back.
    const std::vector<int>& ours = columns_of_.at(&stored);
    for (size_t i = 0; i < stored.size(); ++i) {
      const auto wanted = std::ranges::find(columns, ours[i]);
      if (wanted == columns.end()) continue;
      stream.seek(places[i].begin);
      encodings_[*wanted].decode(stream.view(places[i].size()), builders[wanted - columns.begin()]);
    }
  }

  /// The first samples show the arrays' types, and how a row's bytes are shared out.
  void choose_columns(const std::optional<std::vector<std::string>>& names) {
    const std::vector<MdsColumn>& stored = *shards_[0].columns;
    const BufferPool pool(0);
    auto [stream, offsets] = enter(0, {0, std::min(shards_[0].samples, kTypedSamples)}, pool);
    std::vector<MdsEncoding> all;
    all.reserve(stored.size());
    for (const MdsColumn& column : stored) all.push_back(mds_encoding(column.encoding, {}));
    std::vector<int64_t> bytes(stored.size(), 1);
    for (size_t sample = 0; sample + 1 < offsets.size(); ++sample) {
      const auto places = value_places(stored, {offsets[sample], offsets[sample + 1]}, stream);
      for (size_t i = 0; i < places.size(); ++i) {
        bytes[i] += places[i].size();
        if (all[i].field.kind != Kind::kUnsupported) continue;
        stream.seek(places[i].begin);
        all[i] = mds_encoding(stored[i].encoding, stream.view(places[i].size()));
      }
    }
    widen_array_fields(all);
    Schema fields;
    for (size_t i = 0; i < stored.size(); ++i) {
      const Field& field = all[i].field;
      if (field.kind == Kind::kArray && !field.shape.empty() &&
          field.row_bytes() > shards_[0].raw.bytes) {
        all[i].field = {.kind = Kind::kUnsupported, .stored_type = "Array larger than its shard"};
      }
      all[i].field.name = stored[i].name;
      fields.push_back(all[i].field);
    }
    const auto total = static_cast<double>(std::accumulate(bytes.begin(), bytes.end(), int64_t{0}));
    for (const size_t i : chosen_fields(fields, names)) {
      const double share = static_cast<double>(bytes[i]) / total;
      manifest_.schema.push_back(fields[i]);
      manifest_.cell_bytes.push_back(
          fields[i].ragged()
              ? 1 + static_cast<int64_t>(share * static_cast<double>(manifest_.row_bytes))
              : fields[i].row_bytes());
      encodings_.push_back(all[i]);
      stored_.push_back(stored[i]);
    }
  }

  /// Looks for arrays that differ in more than their first axis. Most clips of a dataset may have
  /// one length, so beside the first samples it takes the first shard's smallest and largest.
  void widen_array_fields(std::vector<MdsEncoding>& all) const {
    const std::vector<MdsColumn>& stored = *shards_[0].columns;
    const auto in_doubt = [&](size_t i) {
      return may_vary_further(stored[i].encoding, all[i].field);
    };
    const auto indices = std::views::iota(size_t{0}, stored.size());
    if (std::ranges::none_of(indices, in_doubt)) return;
    ByteStream stream(shards_.files().open(0), shards_.files().files[0], shards_.compression(0));
    const std::vector<uint32_t> offsets = shards_.offsets(0, {0, shards_[0].samples}, stream);
    const auto samples = std::views::iota(int64_t{0}, shards_[0].samples);
    const auto [smallest, largest] =
        std::ranges::minmax(samples, {}, [&](int64_t i) { return offsets[i + 1] - offsets[i]; });
    std::set<int64_t> chosen = {smallest, largest};
    for (const int64_t sample : samples | std::views::take(kTypedSamples)) chosen.insert(sample);
    for (const int64_t sample : chosen) {
      const auto places = value_places(stored, {offsets[sample], offsets[sample + 1]}, stream);
      for (size_t i = 0; i < places.size(); ++i) {
        if (!in_doubt(i)) continue;
        stream.seek(places[i].begin);
        widen_array_field(stored[i].encoding, stream.view(places[i].size()), all[i].field);
      }
      if (std::ranges::none_of(indices, in_doubt)) return;
    }
  }

  void match_columns(size_t shard) {
    const std::vector<MdsColumn>& stored = *shards_[shard].columns;
    const auto [entry, added] = columns_of_.try_emplace(&stored, stored.size(), -1);
    for (int column = 0; added && column < std::ssize(stored_); ++column) {
      const MdsColumn& first = stored_[column];
      if (manifest_.schema[column].kind == Kind::kUnsupported) continue;
      const auto found = std::ranges::find(stored, first.name, &MdsColumn::name);
      if (found == stored.end() || found->encoding != first.encoding) {
        fail<DataError>(
            "column '{}' is {} in '{}', but {} in '{}'; leave it out with columns=[...]",
            first.name, found == stored.end() ? "missing" : found->encoding,
            shards_.files().files[shard].path, first.encoding, shards_.files().files[0].path);
      }
      entry->second[found - stored.begin()] = column;
    }
  }

  MdsShards shards_;
  std::vector<MdsColumn> stored_;  ///< As the first shard has the schema's columns.
  std::vector<MdsEncoding> encodings_;

  /// Which of the schema's columns each of a shard's is; -1 for none.
  std::map<const std::vector<MdsColumn>*, std::vector<int>> columns_of_;
};

}  // namespace

OpenMds open_mds(const storage::FileSet& indexes, const MdsOptions& options, bool warns) {
  const auto source = std::make_shared<MdsSource>(indexes, options, warns);
  return {source, source->stamp()};
}

}  // namespace headrace::formats
