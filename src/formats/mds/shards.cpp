#include "formats/mds/shards.h"

#include <algorithm>
#include <set>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/thread/parallel_for.h"
#include "formats/io/file_digest.h"
#include "formats/mds/unlisted_shards.h"

namespace headrace::formats {

storage::FileSet find_mds_indexes(std::vector<std::string> paths, const StorageOptions& storage) {
  for (std::string& path : paths) {
    if (!path.ends_with(".json")) path += "/index.json";
  }
  try {
    return storage::find_files(paths, storage);
  } catch (const NotFoundError& error) {
    fail<NotFoundError>(
        "{}. read_mds takes the folder that holds index.json; for several, give a "
        "list or a glob such as 'data/*'",
        error.what());
  }
}

MdsShards::MdsShards(storage::FileSet indexes, const MdsOptions& options, bool warns)
    : files_(std::move(indexes)),
      hash_(options.validate_hash),
      title_(files_.root),
      index_stamp_(files_.stamp()),
      index_identity_(files_.identity()) {
  if (hash_ && *hash_ != "any" && !can_digest(*hash_)) {
    fail<ArgumentError>("validate_hash takes a name such as 'xxh64' or 'sha1', not '{}'", *hash_);
  }
  std::vector<storage::FileInfo> files;
  const std::set<std::string> paths = read_indexes(files);
  if (warns) warn_of_unlisted_shards(files_, paths, options.storage);
  parallel_for(std::ssize(files), files_.file_system->remote() ? 64 : 1,
               [&](int64_t i, int /*worker*/) { find_file(i, files[i]); });
  files_.files = std::move(files);
  visited_ = std::vector<Visited>(shards_.size());
}

/// Leaves the folder of each shard's index in `files`. Returns the paths of all raw shards that
/// are listed, with those that hold no samples.
std::set<std::string> MdsShards::read_indexes(std::vector<storage::FileInfo>& files) {
  Fingerprint fingerprint;
  std::set<std::string> seen;
  for (size_t i = 0; i < files_.files.size(); ++i) {
    const storage::FileInfo& index = files_.files[i];
    const std::string folder = index.path.substr(0, index.path.rfind('/') + 1);
    const std::string text = storage::read_index_file(*files_.open(i), index);
    for (MdsShard& shard : parse_mds_index(text, index.path)) {
      const std::string path = folder + shard.raw.name;
      const bool added = seen.insert(path).second;
      if (shard.samples == 0) continue;
      if (!added) {
        fail<DataError>(
            "'{}' is listed twice, so its rows would come twice in each epoch; give "
            "either a merged index or its parts",
            path);
      }
      fingerprint.add(path.substr(files_.root.size())).add(shard.raw.bytes).add(shard.samples);
      files.push_back({folder});
      shards_.push_back(std::move(shard));
    }
  }
  fingerprint_ = fingerprint.hex();
  return seen;
}

void MdsShards::find_file(size_t index, storage::FileInfo& file) {
  MdsShard& shard = shards_[index];
  const std::string folder = file.path;
  const std::string raw = folder + shard.raw.name;
  std::optional<storage::FileInfo> found =
      shard.zipped ? storage::stat_guess(*files_.file_system, raw) : files_.file_system->stat(raw);
  if (found || !shard.zipped) {
    shard.zipped.reset();
    shard.compression = Compression::kNone;
  } else {
    found = files_.file_system->stat(folder + shard.zipped->name);
  }
  const MdsFile& expected = listed(index);
  if (!found || found->folder) {
    fail<NotFoundError>("'{}{}' does not exist, although the index lists it", folder,
                        expected.name);
  }
  if (found->size != expected.bytes) {
    fail<DataError>("'{}' has {} bytes, but the index lists {}; fetch it again", found->path,
                    found->size, expected.bytes);
  }
  if (hash_ && !(*hash_ == "any" ? quickest_digest(expected.hashes).has_value()
                                 : expected.hashes.contains(*hash_))) {
    fail<ArgumentError>("the index lists no {}hash for '{}'", *hash_ == "any" ? "" : *hash_ + " ",
                        found->path);
  }
  file = *found;
}

const MdsFile& MdsShards::listed(size_t index) const {
  const MdsShard& shard = shards_[index];
  return shard.zipped ? *shard.zipped : shard.raw;
}

void MdsShards::check_hash(size_t index) const {
  const MdsFile& file = listed(index);
  const std::optional<std::string> hash = hash_ == "any" ? quickest_digest(file.hashes) : hash_;
  const std::scoped_lock lock(visited_[index].hashing);
  if (!hash || visited_[index].hashed) return;
  ByteStream stream =
      ByteStream::through(files_, index, Compression::kNone, {0, file.bytes}, BufferPool(0));
  if (digest(stream, *hash) != file.hashes.at(*hash)) {
    fail<DataError>("'{}' does not have the {} hash that the index lists; fetch it again",
                    stream.info().path, *hash);
  }
  visited_[index].hashed = true;
}

std::vector<uint32_t> MdsShards::offsets(size_t index, Range samples, ByteStream& stream) const {
  check_hash(index);
  const MdsShard& shard = shards_[index];
  constexpr int64_t kWordBytes = sizeof(uint32_t);
  if (!stream.compressed()) stream.expect(kWordBytes * (samples.end + 2));
  const auto count = load_unaligned<uint32_t>(stream.view(kWordBytes).data());
  std::vector<uint32_t> offsets(samples.size() + 1);
  stream.skip(kWordBytes * samples.begin);
  stream.read(std::as_writable_bytes(std::span(offsets)));
  if (count != shard.samples || offsets.front() < kWordBytes * (shard.samples + 2) ||
      !std::ranges::is_sorted(offsets) || offsets.back() > shard.raw.bytes) {
    fail<DataError>("'{}' is damaged: its header does not agree with the index; fetch it again",
                    stream.info().path);
  }
  return offsets;
}

const std::vector<uint32_t>& MdsShards::all_offsets(size_t index) const {
  Visited& visited = visited_[index];
  const std::scoped_lock lock(visited.reading);
  if (visited.offsets.empty()) {
    ByteStream stream(files_.open(index), files_.files[index], Compression::kNone);
    visited.offsets = offsets(index, {0, shards_[index].samples}, stream);
  }
  return visited.offsets;
}

}  // namespace headrace::formats
