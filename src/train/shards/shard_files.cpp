#include "train/shards/shard_files.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/ipc/wire.h"
#include "core/json_depth.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/checkpoint/saved_state.h"
#include "train/checkpoint/state_archive.h"
#include "train/metrics/metrics_json.h"
#include "train/shards/torch_pickles.h"

namespace headrace::train {
namespace {

/// A file ends once it has this size, so that a larger group can share out the reading.
constexpr int64_t kShardFileBytes = 256 * kMiB;
constexpr int64_t kArchiveAlignment = 64;
constexpr std::string_view kShardSuffix = ".distcp";
constexpr const char* kPickleRecord = "data.pkl";
constexpr const char* kStorageRecord = "data/0";

StateBuffer record_of(std::string name, std::string bytes) {
  const int64_t size = std::ssize(bytes);
  return {{std::move(name), size},
          [bytes = std::move(bytes)](int64_t offset, std::span<std::byte> out) {
            bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
          }};
}

void write_archive(const StateBuffer& buffer, CheckedWriter& file) {
  const BufferInfo& info = buffer.info;
  std::vector<StateBuffer> records = {
      {{info.piece ? kStorageRecord : kPickleRecord, info.size}, buffer.read},
      record_of("byteorder", "little"),
      record_of("version", "3\n")};
  if (info.piece) records.push_back(record_of(kPickleRecord, tensor_pickle(*info.piece)));
  write_state(records, file);
}

Json entry_to_json(const StoredEntry& entry) {
  Json json = {{"name", entry.info.name},
               {"start", entry.start},
               {"length", entry.length},
               {"paths", Json::array()}};
  for (const StatePath& path : entry.info.paths) {
    Json& keys = json["paths"].emplace_back(Json::array());
    for (const auto& key : path) std::visit([&](const auto& it) { keys.push_back(it); }, key);
  }
  if (const std::optional<Piece>& piece = entry.info.piece) {
    json["piece"] = {{"shape", piece->shape},           {"offsets", piece->box.offsets},
                     {"sizes", piece->box.sizes},       {"dtype", piece->dtype},
                     {"item_bytes", piece->item_bytes}, {"replicated", piece->replicated}};
  }
  return json;
}

BufferInfo info_from_json(const Json& json) {
  BufferInfo info{.name = json.at("name")};
  for (const Json& keys : json.at("paths")) {
    StatePath& path = info.paths.emplace_back();
    for (const Json& key : keys) {
      key.is_string() ? path.emplace_back(key.get<std::string>())
                      : path.emplace_back(key.get<int64_t>());
    }
  }
  if (const auto piece = json.find("piece"); piece != json.end()) {
    info.piece = {piece->at("shape"),
                  {piece->at("offsets"), piece->at("sizes")},
                  piece->at("dtype"),
                  piece->at("item_bytes"),
                  piece->at("replicated")};
  }
  return info;
}

void require_shard_file(bool holds) {
  if (!holds) fail<DataError>("a file of the checkpoint's shards does not match its index");
}

bool fills(const Piece& piece, int64_t bytes) {
  int64_t size = piece.item_bytes;
  bool valid = size > 0 && piece.box.offsets.size() == piece.shape.size() &&
               piece.box.sizes.size() == piece.shape.size();
  for (size_t axis = 0; valid && axis < piece.shape.size(); ++axis) {
    const int64_t offset = piece.box.offsets[axis];
    const int64_t extent = piece.box.sizes[axis];
    valid = offset >= 0 && extent >= 0 && offset <= piece.shape[axis] &&
            extent <= piece.shape[axis] - offset && !__builtin_mul_overflow(size, extent, &size);
  }
  return valid && size == bytes;
}

SavedBuffer read_entry(const SavedBuffer& file, const Json& json) {
  const int64_t start = json.at("start");
  const int64_t length = json.at("length");
  require_shard_file(start >= 0 && length >= 0 && length <= file.info.size - start);
  BufferInfo info = info_from_json(json);
  const std::vector<SavedBuffer> records =
      split_archive({{.size = length}, {file.data, file.data.get() + start}});
  const auto record = std::ranges::find(records, info.piece ? kStorageRecord : kPickleRecord,
                                        [](const SavedBuffer& it) { return it.info.name; });
  require_shard_file(record != records.end() &&
                     (!info.piece || fills(*info.piece, record->info.size)));
  info.size = record->info.size;
  info.digest = record->info.digest;
  return {std::move(info), record->data};
}

/// Writes the first of the `buffers`, and returns where they lie.
std::vector<StoredEntry> fill_file(const std::string& name, std::span<const StateBuffer> buffers,
                                   CheckedWriter& file) {
  std::vector<StoredEntry> entries;
  Json index = Json::array();
  for (const StateBuffer& buffer : buffers) {
    if (file.size() >= kShardFileBytes) break;
    file.write(std::string(round_up(file.size(), kArchiveAlignment) - file.size(), '\0'));
    const int64_t start = file.size();
    write_archive(buffer, file);
    entries.push_back({buffer.info, name, start, file.size() - start});
    index.push_back(entry_to_json(entries.back()));
  }
  const std::string text = dump(index);
  file.write(text + wire::encode(int64_t{std::ssize(text)}));
  return entries;
}

}  // namespace

void write_shard(const RunFolder& run, Checkpoint& checkpoint,
                 std::span<const StateBuffer> buffers) {
  ShardPart& part = checkpoint.part.value();
  std::vector<StateBuffer> written;
  std::ranges::copy_if(buffers, std::back_inserter(written),
                       [&](const StateBuffer& it) { return part.leads || is_shards_own(it.info); });
  while (part.entries.size() < written.size()) {
    const std::string name =
        fmt::format("__{}_{}{}", part.shard, checkpoint.files.size(), kShardSuffix);
    std::vector<StoredEntry> entries;
    checkpoint.files[name] =
        write_checked(run, checkpoint_path(checkpoint.name, name), [&](CheckedWriter& file) {
          entries = fill_file(name, std::span(written).subspan(part.entries.size()), file);
        });
    std::ranges::move(entries, std::back_inserter(part.entries));
  }
}

std::vector<std::string> files_to_read(const Checkpoint& checkpoint, int64_t rank,
                                       int64_t world_size) {
  // In the order of their shards, files mostly go to the ranks that need them.
  std::vector<std::string> files;
  double total = 0;
  for (const auto& [name, stored] : checkpoint.files) {
    if (!name.ends_with(kShardSuffix)) continue;
    files.push_back(name);
    total += static_cast<double>(stored.size);
  }
  std::ranges::stable_sort(files, {}, [](const std::string& name) { return name.rfind('_'); });
  std::vector<std::string> own;
  double before = 0;
  for (const std::string& name : files) {
    const auto size = static_cast<double>(checkpoint.files.at(name).size);
    const double middle = (before + (size / 2)) / std::max(total, 1.0);
    const double reader = std::clamp<double>(middle * static_cast<double>(world_size), 0,
                                             static_cast<double>(world_size - 1));
    if (static_cast<int64_t>(reader) == rank) own.push_back(name);
    before += size;
  }
  return own;
}

std::vector<SavedBuffer> split_shard_file(const SavedBuffer& file) {
  std::string_view text(reinterpret_cast<const char*>(file.data.get()), file.info.size);
  require_shard_file(text.size() >= sizeof(uint64_t));
  const auto size = wire::decode<uint64_t>(text.substr(text.size() - sizeof(uint64_t)));
  text.remove_suffix(sizeof size);
  require_shard_file(size <= text.size());
  text.remove_prefix(text.size() - size);
  require_shard_file(!nests_too_deep(text));
  std::vector<SavedBuffer> buffers;
  try {
    for (const Json& entry : Json::parse(text)) buffers.push_back(read_entry(file, entry));
  } catch (const Json::exception& error) {
    fail<DataError>("the index of a shard's file is malformed: {}", error.what());
  }
  return buffers;
}

}  // namespace headrace::train
