#include "dataset/file_record.h"

#include "dataset/logical/plan_json.h"

namespace headrace::dataset {
namespace {

constexpr int kRecordVersion = 1;

std::vector<storage::FileListPtr> decode_record(std::string_view record) {
  try {
    const Json json = Json::from_cbor(record);
    if (json.at("version") != kRecordVersion)
      fail<DataError>("the list of its files is from a later Headrace");
    std::vector<storage::FileListPtr> lists;
    for (const Json& files : json.at("readers"))
      lists.push_back(std::make_shared<const storage::FileList>(files_from_json(files)));
    return lists;
  } catch (const Json::exception& error) {
    fail<DataError>("the list of its files is damaged: {}", error.what());
  }
}

}  // namespace

std::string record_files(const Plan& plan) {
  Json readers = Json::array();
  const auto add = [&](const storage::FileListPtr& files) {
    readers.push_back(to_json(*files));
    return files;
  };
  static_cast<void>(plan.logical.edited({.files = add}));
  return readers.empty() ? "" : to_cbor({{"version", kRecordVersion}, {"readers", readers}});
}

Restricted restrict_to_record(const Plan& plan, std::string_view record) {
  const std::vector<storage::FileListPtr> recorded = decode_record(record);
  size_t reader = 0;
  int64_t ignored = 0;
  const auto restrict_reader = [&](const storage::FileListPtr& files) {
    if (reader == recorded.size()) fail<DataError>("the dataset has more readers than it had");
    storage::FileListPtr kept = storage::restrict_files(*files, *recorded[reader++]);
    if (!kept) fail<DataError>("some of the files that it read are not in '{}'", files->root());
    ignored += files->size() - kept->size();
    return kept;
  };
  const LogicalPlan logical = plan.logical.edited({.files = restrict_reader});
  return {replay(logical, {}), ignored};
}

}  // namespace headrace::dataset
