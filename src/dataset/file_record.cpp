#include "dataset/file_record.h"

#include <set>

#include "dataset/logical/plan_json.h"

namespace headrace::dataset {
namespace {

constexpr int kRecordVersion = 1;

struct StoredFilter {
  std::string place;
  Buffer bits;
};
HEADRACE_FIELDS(StoredFilter, place, bits)

struct FileRecord {
  int version = kRecordVersion;
  std::vector<storage::FileListPtr> readers;
  std::vector<StoredFilter> filters;  ///< See `Plan::ordered_filters`.
};
HEADRACE_FIELDS(FileRecord, version, readers, filters)

FileRecord decode_record(std::string_view bytes) {
  try {
    const Json json = Json::from_cbor(bytes);
    if (json.at("version") != kRecordVersion)
      fail<DataError>("the list of its files is from a later Headrace");
    FileRecord record = from_json<FileRecord>(json);
    if (std::ranges::count(record.readers, nullptr) > 0)
      fail<DataError>("the list of its files is damaged");
    return record;
  } catch (const Json::exception& error) {
    fail<DataError>("the list of its files is damaged: {}", error.what());
  }
}

}  // namespace

std::string record_files(const Plan& plan) {
  FileRecord record;
  const auto add = [&](const storage::FileListPtr& files) {
    return record.readers.emplace_back(files);
  };
  static_cast<void>(plan.logical.edited({.files = add}));
  for (const auto& [place, bits] : plan.ordered_filters) record.filters.push_back({place, bits});
  return record.readers.empty() ? "" : to_cbor(to_json(record));
}

Restricted restrict_to_record(const Plan& plan, std::string_view bytes) {
  const FileRecord record = decode_record(bytes);
  size_t reader = 0;
  std::set<std::string> ignored;
  const auto restrict_reader = [&](const storage::FileListPtr& files) {
    if (reader == record.readers.size())
      fail<DataError>("the dataset has more readers than it had");
    storage::FileListPtr kept = storage::restrict_files(*files, *record.readers[reader++], ignored);
    if (!kept) fail<DataError>("some of the files that it read are not in '{}'", files->root());
    return kept;
  };
  const LogicalPlan logical = plan.logical.edited({.files = restrict_reader});
  // Without new files, the cursor differs because the program or a file has changed.
  if (ignored.empty()) return {Dataset(std::make_shared<const Plan>(plan)), 0};
  auto filters = std::make_shared<std::map<std::string, Buffer>>();
  for (const StoredFilter& filter : record.filters) filters->emplace(filter.place, filter.bits);
  return {replay(logical, {.received = filters}), std::ssize(ignored)};
}

}  // namespace headrace::dataset
