#include "core/fingerprint.h"
#include "dataset/logical/plan_json.h"
#include "dataset/plan.h"
#include "headrace/dataset.h"

namespace headrace::dataset {
namespace {

constexpr int kPlanVersion = 1;

struct StoredIndex {
  std::string name;
  Buffer bytes;
  uint64_t checksum = 0;
};
HEADRACE_FIELDS(StoredIndex, name, bytes, checksum)

Json indexes_to_json(const storage::Indexes& indexes) {
  Json stored = Json::array();
  for (const auto& [name, make] : indexes.carried) {
    const Buffer bytes = make();
    if (bytes.size() > 0)
      stored.push_back(to_json(StoredIndex{name, bytes, hash_bytes(bytes.as<const std::byte>())}));
  }
  return stored;
}

storage::Indexes indexes_from_json(const Json& json) {
  auto received = std::make_shared<std::map<std::string, Buffer>>();
  for (const StoredIndex& index : from_json<std::vector<StoredIndex>>(json)) {
    if (hash_bytes(index.bytes.as<const std::byte>()) != index.checksum)
      fail<DataError>("the dataset's plan is damaged: an index does not match its checksum");
    received->emplace(index.name, index.bytes);
  }
  return {.received = std::move(received)};
}

std::pair<LogicalPlan, storage::Indexes> decode_plan(std::string_view bytes) {
  try {
    Json json = Json::from_cbor(bytes);
    if (const int version = json.at("version"); version != kPlanVersion) {
      fail<DataError>(
          "the dataset's plan has format version {}, and this Headrace reads version {}; {}",
          version, kPlanVersion, version > kPlanVersion ? "upgrade Headrace" : "it is damaged");
    }
    Json plans = Json::array();
    plans.push_back(std::move(json.at("recipe")));
    return {plans_from_json(plans).front(),
            indexes_from_json(json.contains("indexes") ? json.at("indexes") : Json::array())};
  } catch (const Json::exception& error) {
    fail<DataError>("the dataset's plan is damaged: {}", error.what());
  }
}

std::string encode_with(const LogicalPlan& logical, const storage::Indexes& indexes) {
  return to_cbor({{"version", kPlanVersion},
                  {"recipe", std::move(to_json(std::vector{logical}).front())},
                  {"indexes", indexes_to_json(indexes)}});
}

}  // namespace

std::string encode_plan(const Plan& plan) {
  return encode_with(plan.logical, plan.indexes);
}

}  // namespace headrace::dataset

namespace headrace {

std::string Dataset::serialize() const {
  return dataset::encode_plan(*plan_);
}

Dataset::HostPlan Dataset::serialize_for_host() const {
  struct Held {
    std::vector<storage::FileDescriptor> files;
    storage::SharedCopies copies;
  };
  const auto held = std::make_shared<Held>();
  const auto region = [&](const Buffer& array) -> std::optional<storage::FileRegion> {
    if (array.size() < kMiB) return std::nullopt;
    if (auto mapped = storage::share_mapping(array, held->files)) return mapped;
    return held->copies.add(array);
  };
  return {dataset::encode_with(plan_->logical.edited({.region = region}), plan_->indexes), held};
}

Dataset Dataset::deserialize(std::string_view bytes) {
  const auto [logical, indexes] = dataset::decode_plan(bytes);
  return dataset::replay(logical, indexes);
}

}  // namespace headrace
