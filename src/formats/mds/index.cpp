#include "formats/mds/index.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/json_depth.h"

namespace headrace::formats {
namespace {

using Json = nlohmann::json;

class IndexReader {
 public:
  explicit IndexReader(const std::string& path) : path_(path) {}

  std::vector<MdsShard> read(const Json& index) {
    if (index.at("version") != 2) {
      fail<DataError>("'{}' is not of version 2, the one MDS version that can be read", path_);
    }
    if (!index.at("shards").is_array()) fail_damaged("its shards are no list");
    std::vector<MdsShard> shards;
    for (const Json& entry : index.at("shards")) {
      if (const auto format = entry.at("format").get<std::string>(); format != "mds") {
        fail<DataError>("'{}' lists shards of the format '{}'; only 'mds' can be read", path_,
                        format);
      }
      MdsShard shard{columns(entry), count(entry.at("samples")), file(entry.at("raw_data"))};
      if (entry.contains("zip_data") && !entry["zip_data"].is_null()) {
        shard.zipped = file(entry["zip_data"]);
        shard.compression = compression(entry.at("compression").get<std::string>());
      }
      if (shard.samples > shard.raw.bytes / 4) fail_damaged("a shard has more samples than room");
      shards.push_back(std::move(shard));
    }
    return shards;
  }

  [[noreturn]] void fail_damaged(std::string_view how) const {
    fail<DataError>("'{}' is damaged, or is no MDS index ({}); write it again", path_, how);
  }

 private:
  /// Reads a count or size. It must fit into 32 bits, like a shard's offsets.
  [[nodiscard]] int64_t count(const Json& number) const {
    if (!number.is_number_unsigned() || number.get<uint64_t>() >> 32 != 0) {
      fail_damaged("a count or size is out of range");
    }
    return number.get<int64_t>();
  }

  std::shared_ptr<const std::vector<MdsColumn>> columns(const Json& shard) {
    std::vector<MdsColumn> all;
    const Json& names = shard.at("column_names");
    for (size_t i = 0; i < names.size(); ++i) {
      const Json& size = shard.at("column_sizes").at(i);
      all.push_back({names.at(i).get<std::string>(),
                     shard.at("column_encodings").at(i).get<std::string>(),
                     size.is_null() ? std::nullopt : std::optional(count(size))});
    }
    if (!latest_ || *latest_ != all)
      latest_ = std::make_shared<std::vector<MdsColumn>>(std::move(all));
    return latest_;
  }

  [[nodiscard]] MdsFile file(const Json& entry) const {
    MdsFile file{entry.at("basename").get<std::string>(), count(entry.at("bytes"))};
    if (entry.contains("hashes")) entry["hashes"].get_to(file.hashes);
    if (file.name.empty() || file.name.starts_with('/') ||
        file.name.find('\0') != std::string::npos ||
        ("/" + file.name + "/").find("/../") != std::string::npos) {
      fail<DataError>("'{}' names the shard '{}', which is not within its folder", path_,
                      file.name);
    }
    return file;
  }

  [[nodiscard]] Compression compression(const std::string& setting) const {
    using enum Compression;
    const std::map<std::string, Compression> known = {
        {"gz", kGzip}, {"zstd", kZstd}, {"bz2", kBzip2}, {"br", kBrotli}, {"snappy", kSnappy}};
    const auto found = known.find(setting.substr(0, setting.find(':')));
    if (found == known.end())
      fail<DataError>("'{}' names the unknown compression '{}'", path_, setting);
    return found->second;
  }

  const std::string& path_;
  std::shared_ptr<const std::vector<MdsColumn>> latest_;
};

}  // namespace

std::vector<MdsShard> parse_mds_index(std::string_view text, const std::string& path) {
  IndexReader reader(path);
  if (nests_too_deep(text)) reader.fail_damaged(fmt::format("it nests over {} deep", kMaxNesting));
  try {
    return reader.read(Json::parse(text));
  } catch (const Json::exception& error) {
    reader.fail_damaged(error.what());
  }
}

}  // namespace headrace::formats
