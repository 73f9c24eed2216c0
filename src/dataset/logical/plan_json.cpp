#include "dataset/logical/plan_json.h"

#include <map>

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

Json to_json(const std::vector<LogicalPlan>& plans) {
  Json stored = Json::array();
  std::map<const Op*, size_t> first_plan;
  const auto store = [&](const OpPtr& op, std::span<const OpType> types) {
    const auto [entry, added] = first_plan.emplace(op.get(), stored.size());
    return added ? op_to_json(*op, types) : Json(entry->second);
  };
  for (const LogicalPlan& plan : plans) {
    Json own = {{"verbs", Json::array()},
                {"fingerprint", plan.fingerprint},
                {"final_fingerprint", plan.final_fingerprint}};
    own["reader"] = store(plan.reader, reader_types());
    for (const OpPtr& verb : plan.verbs) own["verbs"].push_back(store(verb, verb_types()));
    stored.push_back(std::move(own));
  }
  return stored;
}

std::vector<LogicalPlan> plans_from_json(const Json& json) {
  std::vector<LogicalPlan> plans;
  const auto load = [&](const Json& op, size_t place) {
    if (!op.is_number())
      return place == 0 ? op_from_json(op, reader_types(), "reader")
                        : op_from_json(op, verb_types(), "verb");
    const auto earlier = op.get<size_t>();
    if (earlier >= plans.size() || place > plans[earlier].verbs.size())
      fail<DataError>("the dataset's plan is damaged: it refers to a call that it does not have");
    return plans[earlier].ops()[place];
  };
  for (const Json& own : json) {
    LogicalPlan plan{.reader = load(own.at("reader"), 0),
                     .fingerprint = own.at("fingerprint"),
                     .final_fingerprint = own.value("final_fingerprint", "")};
    for (const Json& verb : own.at("verbs"))
      plan.verbs.push_back(load(verb, plan.verbs.size() + 1));
    plans.push_back(std::move(plan));
  }
  return plans;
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
