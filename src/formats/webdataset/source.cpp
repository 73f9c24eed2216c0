#include "formats/webdataset/source.h"

#include <algorithm>
#include <ranges>

#include "core/column/field_lookup.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "formats/io/byte_stream.h"
#include "formats/webdataset/field.h"
#include "formats/webdataset/lost_samples.h"
#include "formats/webdataset/tar_index.h"
#include "storage/cache/host_cache.h"

namespace headrace::formats {
namespace {

constexpr const char* kKeyColumn = "__key__";

class EntryFile : public storage::File {
 public:
  explicit EntryFile(storage::CacheEntry entry) : entry_(std::move(entry)) {}
  void read(int64_t offset, std::span<std::byte> out) const override { entry_.read(offset, out); }

 private:
  storage::CacheEntry entry_;
};

class WebDatasetSource : public Source {
 public:
  WebDatasetSource(storage::FileSet files, const std::optional<std::vector<std::string>>& columns,
                   storage::Indexes& indexes, bool warns)
      : files_(std::move(files)), index_(files_, indexes) {
    Fingerprint fingerprint = files_.fingerprint();
    bool compressed = false;
    for (size_t i = 0; i < index_.shards().size(); ++i) {
      const TarIndex::Shard& shard = index_.shards()[i];
      fingerprint.add(shard.samples);
      if (shard.samples == 0) continue;
      file_of_block_.push_back(i);
      manifest_.block_starts.push_back(manifest_.rows() + shard.samples);
      compressed = compressed || shard.compression != Compression::kNone;
    }
    int64_t bytes = 0;
    for (const TarIndex::FieldInfo& field : index_.fields()) bytes += field.bytes;
    manifest_.row_bytes = per_row(bytes);
    manifest_.fingerprint = fingerprint.hex();
    manifest_.title = files_.title();
    manifest_.remote = files_.file_system->remote();
    manifest_.random_access = !compressed && manifest_.row_bytes >= kMinRandomRowBytes;
    if (warns) warn_of_lost_samples(index_, manifest_.title, columns);
    choose_columns(columns);
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    if (manifest_.random_access && ids.size() == 1) return Source::scan(ids, columns, pool);
    return std::make_unique<ShardScanner>(*this, ids, columns, pool);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    TileBuilder tile(manifest_.schema, columns, pool);
    const std::span<ColumnBuilder> builders = tile.start(out);
    for (const int64_t id : ids) {
      const size_t file = file_of(id);
      ByteStream stream(files_.open(file), files_.files[file], Compression::kNone, pool);
      if (manifest_.remote && index_.shards()[file].in_order) {
        const Range bytes = bytes_of({id, id + 1});
        stream.seek(bytes.begin);
        stream.expect(bytes.size());
      }
      read_sample(id, stream, columns, builders);
    }
    tile.finish();
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> /*columns*/) const override {
    int64_t most = 0;
    for (const size_t file : file_of_block_) {
      most =
          std::max(most, ByteStream::memory_bytes(files_, file, index_.shards()[file].compression));
    }
    return most + (2 * manifest_.row_bytes);
  }

  [[nodiscard]] std::string identity() const override { return files_.identity(); }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("sample '{}' of '{}'", index_.key(id), files_.files[file_of(id)].path);
  }

 private:
  class ShardScanner : public Scanner {
   public:
    ShardScanner(const WebDatasetSource& source, Range ids, std::span<const int> columns,
                 const BufferPool& pool)
        : source_(source),
          next_(ids.begin),
          columns_(columns.begin(), columns.end()),
          tile_(source.manifest_.schema, columns, pool),
          stream_(source.enter(ids, pool)) {}

    void next(int64_t rows, std::span<Column> out) override {
      const std::span<ColumnBuilder> builders = tile_.start(out);
      for (; rows > 0; --rows) source_.read_sample(next_++, stream_, columns_, builders);
      tile_.finish();
    }

   private:
    const WebDatasetSource& source_;
    int64_t next_;
    std::vector<int> columns_;
    TileBuilder tile_;
    ByteStream stream_;
  };

  [[nodiscard]] int64_t per_row(int64_t bytes) const {
    return divide_up(bytes, std::max<int64_t>(manifest_.rows(), 1));
  }

  [[nodiscard]] size_t file_of(int64_t id) const { return file_of_block_[manifest_.block_of(id)]; }

  /// Returns the bytes that hold these samples. Their shard must be `in_order`.
  [[nodiscard]] Range bytes_of(Range ids) const {
    const TarIndex::Member& last = index_.members(ids.end - 1).back();
    return {index_.members(ids.begin).front().offset, last.offset + last.bytes};
  }

  /// A shard whose samples need jumps that its file cannot make is unpacked into the host cache.
  [[nodiscard]] ByteStream enter(Range ids, const BufferPool& pool) const {
    const size_t file = file_of(ids.begin);
    const TarIndex::Shard& shard = index_.shards()[file];
    if (shard.in_order || (shard.compression == Compression::kNone && !manifest_.remote)) {
      return ByteStream::through(files_, file, shard.compression, bytes_of(ids), pool);
    }
    const storage::FileInfo& info = files_.files[file];
    const std::string key = Fingerprint()
                                .add("unpacked")
                                .add(storage::FileSet(files_.file_system, {info}).identity())
                                .hex();
    storage::CacheEntry entry = storage::HostCache().open_or_build(
        key, "the content of " + info.path, [&](storage::CacheEntryWriter& writer) {
          writer.reserve(shard.content_bytes);
          ByteStream stream =
              ByteStream::through(files_, file, shard.compression, {0, info.size}, pool);
          for (int64_t at = 0; at < shard.content_bytes; at = stream.position()) {
            check_cancelled();
            writer.write(at, stream.view(std::min(128 * kKiB, shard.content_bytes - at)));
          }
          return shard.content_bytes;
        });
    return {std::make_shared<EntryFile>(std::move(entry)),
            {info.path, shard.content_bytes},
            Compression::kNone,
            pool};
  }

  /// The member that `column` takes from a sample, if it has one.
  [[nodiscard]] const TarIndex::Member* member_for(
      int column, std::span<const TarIndex::Member> members) const {
    for (const uint32_t field : fields_of_[column]) {
      const auto found = std::ranges::find(members, field, &TarIndex::Member::field);
      if (found != members.end()) return &*found;
    }
    return nullptr;
  }

  void read_sample(int64_t id, ByteStream& stream, std::span<const int> columns,
                   std::span<ColumnBuilder> builders) const {
    const std::span<const TarIndex::Member> members = index_.members(id);
    std::vector<const TarIndex::Member*> wanted(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      wanted[i] = member_for(columns[i], members);
      if (fields_of_[columns[i]].empty()) {
        builders[i].put(cell_of(index_.key(id)));
      } else if (wanted[i] == nullptr) {
        builders[i].put_gap("");
      }
    }
    // In the stored order, as a compressed stream cannot go back.
    for (const TarIndex::Member& member : members) {
      if (std::ranges::find(wanted, &member) == wanted.end()) continue;
      stream.seek(member.offset);
      const Cell content = stream.view(member.bytes);
      for (size_t i = 0; i < columns.size(); ++i) {
        if (wanted[i] == &member)
          put_member(index_.fields()[member.field].name, content, builders[i]);
      }
    }
  }

  void choose_columns(const std::optional<std::vector<std::string>>& names) {
    Schema all = {{kKeyColumn}};
    for (const TarIndex::FieldInfo& field : index_.fields()) all.push_back({field.name});
    std::ranges::sort(all.begin() + 1, all.end(), {}, &Field::name);
    // Alternatives are columns too, if any of them is a field.
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      if (name.find(';') != std::string::npos && !fields_in(name).empty()) all.push_back({name});
    }
    for (const size_t index : chosen_fields(all, names)) add_column(all[index].name);
  }

  [[nodiscard]] std::vector<uint32_t> fields_in(const std::string& name) const {
    const std::vector<TarIndex::FieldInfo>& known = index_.fields();
    std::vector<uint32_t> fields;
    for (const auto part : std::views::split(name, ';')) {
      const auto found = std::ranges::find(known, std::string(part.begin(), part.end()),
                                           &TarIndex::FieldInfo::name);
      if (found != known.end()) fields.push_back(found - known.begin());
    }
    return fields;
  }

  void add_column(const std::string& name) {
    const std::vector<uint32_t>& fields = fields_of_.emplace_back(fields_in(name));
    Field column = fields.empty() ? Field{.kind = Kind::kString} : type_of(fields.front());
    int64_t bytes = fields.empty() ? index_.key_bytes() : 0;
    for (const uint32_t field : fields) {
      const TarIndex::FieldInfo& info = index_.fields()[field];
      if (field != fields.front() && type_of(field) != column) {
        fail<ArgumentError>("the fields of '{}' differ in type", name);
      }
      bytes += info.bytes * (info.name.ends_with(".gz") ? 4 : 1);
    }
    column.name = name;
    manifest_.cell_bytes.push_back(column.ragged() ? per_row(bytes) : column.row_bytes());
    manifest_.schema.push_back(std::move(column));
  }

  [[nodiscard]] Field type_of(uint32_t field) const {
    const TarIndex::FieldInfo& info = index_.fields()[field];
    if (!needs_first_member(info.name)) return member_field(info.name, {}, info.one_size, {});
    const auto first =
        std::ranges::find(index_.members(info.first_sample), field, &TarIndex::Member::field);
    const size_t file = file_of(info.first_sample);
    ByteStream stream(files_.open(file), files_.files[file], index_.shards()[file].compression);
    stream.seek(first->offset);
    return member_field(info.name, stream.view(first->bytes), info.one_size, index_.survey());
  }

  storage::FileSet files_;
  TarIndex index_;
  std::vector<size_t> file_of_block_;
  std::vector<std::vector<uint32_t>>
      fields_of_;  ///< By column, in order of preference. None for the key.
};

}  // namespace

SourcePtr open_webdataset(const storage::FileSet& shards,
                          const std::optional<std::vector<std::string>>& columns,
                          storage::Indexes& indexes, bool warns) {
  return std::make_shared<WebDatasetSource>(shards, columns, indexes, warns);
}

}  // namespace headrace::formats
