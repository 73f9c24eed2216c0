#include "dataset/logical/plan_json.h"

#include "dataset/logical/op_table.h"

namespace headrace::dataset {
namespace {

struct StoredFolder {
  std::string path;
  std::string names;  ///< Each ends with a NUL.
  std::vector<int64_t> sizes;
  std::vector<int64_t> times;
};
HEADRACE_FIELDS(StoredFolder, path, names, sizes, times)

Json op_to_json(const Op& op, std::span<const OpType> types) {
  const auto place = std::ranges::find(types, op.name(), &OpType::name) - types.begin();
  return Json::array({place, op.arguments()});
}

OpPtr op_from_json(const Json& json, std::span<const OpType> types, std::string_view kind) {
  const auto place = json.at(0).get<size_t>();
  if (place >= types.size()) fail_unknown(fmt::format("the {} number {}", kind, place));
  return types[place].parse(json.at(1));
}

}  // namespace

Json to_json(const LogicalPlan& plan) {
  Json verbs = Json::array();
  for (const OpPtr& verb : plan.verbs) verbs.push_back(op_to_json(*verb, verb_types()));
  return {{"reader", op_to_json(*plan.reader, reader_types())},
          {"verbs", std::move(verbs)},
          {"fingerprint", plan.fingerprint},
          {"final_fingerprint", plan.final_fingerprint}};
}

LogicalPlan plan_from_json(const Json& json) {
  LogicalPlan plan{.reader = op_from_json(json.at("reader"), reader_types(), "reader"),
                   .fingerprint = json.at("fingerprint"),
                   .final_fingerprint = json.value("final_fingerprint", "")};
  for (const Json& verb : json.at("verbs"))
    plan.verbs.push_back(op_from_json(verb, verb_types(), "verb"));
  return plan;
}

Json to_json(const storage::FileList& files) {
  Json folders = Json::array();
  for (const storage::FolderListing& folder : files.folders) {
    StoredFolder stored{folder.path};
    for (int64_t i = 0; i < folder.size(); ++i) stored.names.append(folder.name(i)).push_back('\0');
    for (const storage::FileStamp& stamp : folder.stamps) {
      stored.sizes.push_back(stamp.size);
      stored.times.push_back(stamp.modified_ns);
    }
    folders.push_back(to_json(stored));
  }
  return folders;
}

storage::FileList files_from_json(const Json& json) {
  storage::FileList files;
  bool intact = !json.empty();
  for (const StoredFolder& stored : from_json<std::vector<StoredFolder>>(json)) {
    storage::FolderListing& folder = files.folders.emplace_back();
    folder.path = stored.path;
    for (size_t at = 0; at < stored.names.size(); at = folder.names.size())
      folder.add(&stored.names[at]);
    for (size_t i = 0; i < std::min(stored.sizes.size(), stored.times.size()); ++i)
      folder.stamps.push_back({stored.sizes[i], stored.times[i]});
    const bool local = folder.path.empty() || folder.path.starts_with('/');
    intact = intact && folder.size() > 0 &&
             (std::ssize(folder.stamps) == folder.size() || (local && folder.stamps.empty()));
  }
  if (!intact) fail<DataError>("the dataset's plan is damaged: its list of files is incomplete");
  return files;
}

}  // namespace headrace::dataset
