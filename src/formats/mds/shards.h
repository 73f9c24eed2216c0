#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/io/byte_stream.h"
#include "formats/mds/index.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// A path is an index.json or its folder, or a glob of those.
storage::FileSet find_mds_indexes(std::vector<std::string> paths, const StorageOptions& storage);

/// The files behind some MDS indexes: each shard's raw one if it is there, else its compressed one.
/// Thread-safe.
class MdsShards {
 public:
  /// If it `warns`, it says which shards lie beside an index that does not list them.
  MdsShards(storage::FileSet indexes, const MdsOptions& options, bool warns);

  [[nodiscard]] size_t size() const { return shards_.size(); }
  [[nodiscard]] const MdsShard& operator[](size_t index) const { return shards_[index]; }
  [[nodiscard]] const storage::FileSet& files() const { return files_; }
  [[nodiscard]] const std::string& title() const { return title_; }

  /// This covers both the index files and the shards.
  [[nodiscard]] std::string identity() const {
    return Fingerprint().add(index_identity_).add(files_.identity()).hex();
  }

  [[nodiscard]] std::string stamp() const {
    return Fingerprint().add(index_stamp_).add(files_.stamp()).hex();
  }

  /// It is the same for a moved copy of the shards, whether that is compressed or not.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

  /// Returns the compression of the file that is read for this shard.
  [[nodiscard]] Compression compression(size_t index) const { return shards_[index].compression; }

  /// Where each of `samples` starts in the shard's content, and where the last ends. Checks the
  /// shard's hash first, if that was asked for.
  [[nodiscard]] std::vector<uint32_t> offsets(size_t index, Range samples,
                                              ByteStream& stream) const;

  /// Returns the offsets of all samples of a shard that is not compressed. They are read only once.
  [[nodiscard]] const std::vector<uint32_t>& all_offsets(size_t index) const;

 private:
  struct Visited {
    std::mutex hashing;
    bool hashed = false;
    std::mutex reading;
    std::vector<uint32_t> offsets;
  };

  std::set<std::string> read_indexes(std::vector<storage::FileInfo>& files);
  void find_file(size_t index, storage::FileInfo& file);
  [[nodiscard]] const MdsFile& listed(size_t index) const;
  void check_hash(size_t index) const;

  storage::FileSet files_;
  std::optional<std::string> hash_;
  std::string title_;
  std::string index_stamp_;
  std::string index_identity_;
  std::string fingerprint_;
  std::vector<MdsShard> shards_;
  mutable std::vector<Visited> visited_;
};

}  // namespace headrace::formats
