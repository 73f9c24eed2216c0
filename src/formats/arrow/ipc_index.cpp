#include "formats/arrow/ipc_index.h"

#include <algorithm>
#include <mutex>

#include "core/fail.h"
#include "core/host.h"
#include "core/ipc/wire.h"
#include "core/limits.h"
#include "core/progress.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "formats/io/index_name.h"

namespace headrace::formats {
namespace {

constexpr std::string_view kIpcMagic = "ARROW1";
constexpr int kRemoteIpcThreads = 64;

/// Goes through the messages of one file or stream.
class MessageWalk {
 public:
  MessageWalk(const IpcInput& input, bool nested, bool remote)
      : input_(input), nested_(nested), remote_(remote), stream_(open()) {}

  /// `threads` may fetch the metadata of a file's messages at once.
  void run(int threads) {
    const std::string_view start = text_of(stream_.view_at_most(8));
    if (start.starts_with("FEA1") || start.starts_with("PAR1")) {
      fail<DataError>("'{}' is {}", input_.info->path,
                      start[0] == 'P' ? "a Parquet file; use read_parquet"
                                      : "in version 1 of Feather; write it again with version=2");
    }
    start.starts_with(kIpcMagic) ? read_file(threads) : read_stream();
  }

  IpcSchema schema;
  IpcFile file;

 private:
  [[nodiscard]] ByteStream open() const {
    return {input_.file, *input_.info, Compression::kNone, *input_.pool};
  }

  /// Reads the metadata of the message at the stream's position. It is empty at the end of a
  /// stream.
  [[nodiscard]] Cell next_metadata(ByteStream& stream) const {
    const auto view = [&](int64_t bytes) {
      if (bytes < 0 || bytes > std::min(kMaxIndexBytes, input_.info->size - stream.position()))
        throw IpcDamage("it ends within a message");
      return stream.view(bytes);
    };
    auto bytes = load_unaligned<int32_t>(view(4).data());
    // Before Arrow 0.15 the length came without this marker.
    if (bytes == -1) bytes = load_unaligned<int32_t>(view(4).data());
    return view(bytes);
  }

  [[nodiscard]] IpcBlock block_of(const IpcMessage& message, Range metadata, int64_t body) const {
    if (message.body_bytes < 0 || message.body_bytes > input_.info->size - body)
      throw IpcDamage("it ends within a record batch");
    return {metadata, {body, body + message.body_bytes}, message.batch.rows};
  }

  void add(const IpcMessage& message, const IpcBlock& block) {
    if (message.type == IpcMessage::Type::kSchema) throw IpcDamage("it has a second schema");
    file.compressed = file.compressed || message.batch.compression != Compression::kNone;
    if (message.type == IpcMessage::Type::kBatch) {
      if (block.rows > 0) file.batches.push_back(block);
      return;
    }
    std::vector<DictionaryBlocks>& versions = file.dictionaries[message.dictionary_id];
    if (!message.delta || versions.empty()) versions.push_back({std::ssize(file.batches)});
    versions.back().pieces.push_back(block);
  }

  void read_stream() {
    stream_.seek(0);
    schema = ipc_schema(next_metadata(stream_), nested_);
    int64_t fetched = 0;
    while (stream_.position() < input_.info->size) {
      check_cancelled();
      const Cell metadata = next_metadata(stream_);
      if (metadata.empty()) break;
      const int64_t body = stream_.position();
      const IpcMessage message(metadata);
      const IpcBlock block = block_of(message, {body - std::ssize(metadata), body}, body);
      add(message, block);
      stream_.seek(block.body.end);
      // One request then brings the metadata of many small batches.
      if (remote_ && block.body.size() < 256 * kKiB && block.body.end + (4 * kKiB) > fetched) {
        fetched = std::min(block.body.end + (4 * kMiB), input_.info->size);
        stream_.expect(fetched - block.body.end);
      }
    }
    if (stream_.position() < input_.info->size) throw IpcDamage("more follows its end");
  }

  IpcFooter read_footer() {
    constexpr int64_t kTrailer = 4 + kIpcMagic.size();  // The footer's length, then the magic.
    const int64_t end = std::max<int64_t>(input_.info->size - kTrailer, 0);
    stream_.seek(end);
    const Cell trailer = stream_.view_at_most(kTrailer);
    if (end == 0 || !text_of(trailer).ends_with(kIpcMagic)) throw IpcDamage("it has no footer");
    const int64_t bytes = load_unaligned<uint32_t>(trailer.data());
    if (bytes > std::min(end, kMaxIndexBytes)) throw IpcDamage("its footer is too long");
    stream_.seek(end - bytes);
    return IpcFooter(stream_.view(bytes));
  }

  void read_file(int threads) {
    const IpcFooter footer = read_footer();
    schema = ipc_schema(cell_of(footer.schema_message), nested_);
    std::vector<std::optional<std::pair<IpcMessage, IpcBlock>>> found(footer.messages.size());
    parallel_for(std::ssize(found), threads, [&](int64_t i, int /*worker*/) {
      ByteStream stream = open();
      stream.seek(footer.messages[i].begin);
      const Cell metadata = next_metadata(stream);
      const IpcMessage message(metadata);
      const Range place{stream.position() - std::ssize(metadata), stream.position()};
      found[i].emplace(message, block_of(message, place, footer.messages[i].end));
    });
    for (const auto& one : found) add(one->first, one->second);
  }

  const IpcInput& input_;
  bool nested_;
  bool remote_;
  ByteStream stream_;
};

/// Adds the size of a leaf in one record batch.
void measure_leaf(IpcArray& array, const IpcInput& input, int64_t batch, IpcFile& file) {
  IpcLeaf& leaf = file.leaves[array.layout().leaves.begin];
  int64_t buffers = 0;
  array.for_each_buffer([&](IpcBuffer& /*buffer*/) { ++buffers; });
  leaf.buffers = std::max(leaf.buffers, buffers);
  leaf.size.rows += file.batches[batch].rows;
  leaf.size.values += array.length();
  const DictionaryBlocks* const dictionary = file.dictionary(array.layout().dictionary_id, batch);
  if (array.layout().form != ArrayLayout::Form::kDictionary || dictionary == nullptr) {
    leaf.size.bytes += array.value_bytes();
    return;
  }
  IpcArray first = dictionary_piece(input, array.layout(), dictionary->pieces.front());
  const int64_t mean = divide_up(first.value_bytes(), std::max<int64_t>(first.length(), 1));
  int64_t values = 0;
  for (const IpcBlock& piece : dictionary->pieces) values += piece.rows;
  const auto product = [](int64_t count, int64_t bytes) {
    return static_cast<int64_t>(std::min<__int128_t>(__int128_t{count} * bytes, int64_t{1} << 48));
  };
  leaf.size.bytes += product(array.length(), mean);
  leaf.dictionary_bytes = std::max(leaf.dictionary_bytes, product(values, mean + 8));
}

/// `Manifest::row_bytes` follows from these samples, so they must never change.
void measure_leaves(const IpcSchema& schema, const IpcInput& input, IpcFile& file) {
  const int64_t samples = std::min<int64_t>(std::ssize(file.batches), 4);
  file.leaves.resize(schema.fields.empty() ? 0 : schema.fields.back().leaves.end);
  std::vector<std::byte> metadata;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t batch = even_part(std::ssize(file.batches), samples, sample).begin;
    const IpcBatch parsed = read_ipc_batch(input, file.batches[batch], metadata);
    for (const ArrayLayout& field : schema.fields) {
      if (field.form == ArrayLayout::Form::kNull) continue;
      IpcArray top(field, field.leaves);
      top.bind(input, parsed, file.batches[batch].body);
      top.for_each_array([&](IpcArray& array) {
        if (array.layout().is_leaf()) measure_leaf(array, input, batch, file);
      });
    }
  }
}

MessageWalk walk_ipc_file(const IpcInput& input, bool nested, bool remote, int threads) {
  try {
    MessageWalk walk(input, nested, remote);
    walk.run(threads);
    measure_leaves(walk.schema, input, walk.file);
    return walk;
  } catch (const IpcDamage& damage) {
    fail<DataError>(
        "'{}' is truncated or damaged, or is not an Arrow file ({}). Write it again, or leave it "
        "out with a glob such as '*.arrow'",
        input.info->path, damage.what());
  }
}

Buffer build_ipc_index(const storage::FileSet& files, bool nested) {
  const auto count = std::ssize(files.files);
  IpcIndex index{.files = std::vector<IpcFile>(count)};
  Progress progress("indexing Arrow files", count, "files");
  const bool remote = files.file_system->remote();
  const int threads_per_file = remote ? static_cast<int>(divide_up(kRemoteIpcThreads, count)) : 1;
  const BufferPool pool(0);
  std::mutex mutex;
  parallel_for(count, remote ? kRemoteIpcThreads : std::min(usable_cpus(), 16),
               [&](int64_t i, int /*worker*/) {
                 const IpcInput input{
                     .info = &files.files[i], .file = files.open(i), .pool = &pool};
                 MessageWalk walk = walk_ipc_file(input, nested, remote, threads_per_file);
                 progress.add(1);
                 const std::scoped_lock lock(mutex);
                 if (index.schemas.empty() || index.schemas.back() != walk.schema)
                   index.schemas.push_back(std::move(walk.schema));
                 index.files[i] = std::move(walk.file);
                 index.files[i].schema = std::ssize(index.schemas) - 1;
               });
  const std::string encoded = wire::encode(index);
  Buffer bytes = allocate_buffer(std::ssize(encoded));
  std::ranges::copy(cell_of(encoded), bytes.data());
  return bytes;
}

}  // namespace

const DictionaryBlocks* IpcFile::dictionary(int64_t id, int64_t batch) const {
  const auto found = dictionaries.find(id);
  if (found == dictionaries.end()) return nullptr;
  const auto after =
      std::ranges::upper_bound(found->second, batch, {}, &DictionaryBlocks::first_batch);
  return after == found->second.begin() ? nullptr : &*std::prev(after);
}

IpcIndex ipc_index(const storage::FileSet& files, bool nested, storage::Indexes& indexes) {
  // Raise the number if a member gets another meaning.
  const std::string name = index_name<Field, ParquetColumn, LeafAnnotation, NestedNode, ArrayLayout,
                                      IpcBlock, DictionaryBlocks, IpcLeaf, IpcFile>(
      nested ? "nested arrow index 1" : "arrow index 1", files);
  const Buffer bytes = storage::index_of_files(files, name, indexes, storage::kMinCachedPassBytes,
                                               [&] { return build_ipc_index(files, nested); });
  return wire::decode<IpcIndex>(text_of(bytes.as<const std::byte>()));
}

IpcBatch read_ipc_batch(const IpcInput& input, const IpcBlock& block,
                        std::vector<std::byte>& bytes) {
  if (!input.file)
    return IpcMessage(input.mapping.subspan(block.metadata.begin, block.metadata.size())).batch;
  bytes.resize(block.metadata.size());
  input.file->read(block.metadata.begin, bytes);
  return IpcMessage(bytes).batch;
}

IpcArray dictionary_piece(const IpcInput& input, const ArrayLayout& indices,
                          const IpcBlock& piece) {
  std::vector<std::byte> metadata;
  IpcArray values(indices.children.front(), indices.leaves);
  values.bind(input, read_ipc_batch(input, piece, metadata), piece.body);
  return values;
}

}  // namespace headrace::formats
