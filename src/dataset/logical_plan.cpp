#include "dataset/logical_plan.h"

namespace headrace::dataset {
namespace recipe {
namespace {

constexpr int kVersion = 1;

/// CBOR, unlike JSON text, takes file names that are not UTF-8.
std::string to_bytes(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

}  // namespace

std::string encode(const Recipe& recipe) {
  for (const Verb& verb : recipe.verbs) {
    if (const auto* map = std::get_if<Map>(&verb); map != nullptr && map->payload.empty()) {
      fail<ArgumentError>(
          "this dataset maps a function that cannot leave its process; make the "
          "dataset in the process that reads it");
    }
  }
  return to_bytes({{"version", kVersion}, {"recipe", to_json(recipe)}});
}

std::string encode(const std::vector<image::Step>& steps) {
  return to_cbor(steps);
}

std::string encode(const MapSpec& brief) {
  return to_cbor(brief);
}

MapSpec decode_map_spec(std::string_view bytes) {
  return from_json<MapSpec>(Json::from_cbor(bytes));
}

Recipe decode(std::string_view bytes) {
  try {
    const Json json = Json::from_cbor(bytes);
    if (const int version = json.at("version"); version != kVersion) {
      fail<DataError>(
          "the dataset's plan has format version {}, and this Headrace reads version {}; {}",
          version, kVersion, version > kVersion ? "upgrade Headrace" : "it is damaged");
    }
    return from_json<Recipe>(json.at("recipe"));
  } catch (const Json::exception& error) {
    fail<DataError>("the dataset's plan is damaged: {}", error.what());
  }
}

}  // namespace recipe

}  // namespace headrace::dataset
