#include "dataset/logical_plan.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include "core/fail.h"
#include "core/memory/buffer_pool.h"

using Json = nlohmann::json;

/// A variant is [index, value], so alternatives may only be added at the end.
template <typename... Alternatives>
struct nlohmann::adl_serializer<std::variant<Alternatives...>> {
  static void to_json(Json& json, const std::variant<Alternatives...>& value) {
    std::visit([&](const auto& held) { json = Json::array({value.index(), Json(held)}); }, value);
  }
  static void from_json(const Json& json, std::variant<Alternatives...>& value) {
    size_t index = 0;
    const auto wanted = json.at(0).get<size_t>();
    ((index++ == wanted ? void(value = json.at(1).get<Alternatives>()) : void()), ...);
    if (wanted >= sizeof...(Alternatives)) {
      throw headrace::DataError("the dataset's plan has a step that this Headrace does not know");
    }
  }
};

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(Json& json, const std::optional<T>& value) {
    json = value ? Json(*value) : Json();
  }
  static void from_json(const Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

template <>
struct nlohmann::adl_serializer<std::monostate> {
  static void to_json(Json& json, std::monostate /*value*/) { json = nullptr; }
  static void from_json(const Json& /*json*/, std::monostate& /*value*/) {}
};

template <typename T>
struct nlohmann::adl_serializer<std::shared_ptr<const T>> {
  static void to_json(Json& json, const std::shared_ptr<const T>& value) { json = *value; }
  static void from_json(const Json& json, std::shared_ptr<const T>& value) {
    value = std::make_shared<const T>(json.get<T>());
  }
};

namespace headrace {

static void to_json(Json& json, const Buffer& buffer) {
  const auto bytes = buffer.as<const uint8_t>();
  json = Json::binary(std::vector(bytes.begin(), bytes.end()));
}
static void from_json(const Json& json, Buffer& buffer) {
  const auto& bytes = json.get_binary();
  buffer = allocate_buffer(std::ssize(bytes));
  std::ranges::copy(bytes, buffer.as<uint8_t>().begin());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Field, name, kind, dtype, shape, stored_type, time_type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Time, count, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Condition, column, comparison, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StorageOptions, access_key, secret_key, session_token, anonymous,
                                   region, endpoint, tls, verify_tls, ca_file, virtual_addressing,
                                   connect_timeout_seconds, request_timeout_seconds, retry_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ParquetOptions, columns, storage, filters,
                                                union_by_name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ImageFolderOptions, classes, storage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(IdxOptions, labels, storage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MdsOptions, columns, storage, validate_hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WebDatasetOptions, columns, storage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DecodeOptions, height, width, exif_orientation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PadOptions, value, truncate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MapOptions, schema, random)

namespace image {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Size, height, width)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resize, size, shorter_side, max_size, interpolation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CenterCrop, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RandomCrop, size, padding, pad_if_needed, fill, padding_mode)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RandomResizedCrop, size, scale, ratio, interpolation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RandomHorizontalFlip, p)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Normalize, mean, std)

}  // namespace image

namespace recipe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadParquet, paths, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadImages, root, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadIdx, images, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadMds, paths, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadWebDataset, paths, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FromArrow, parquet)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FromArrays, schema, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Select, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stack, name, columns, dtype)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cast, column, dtype)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DecodeImage, column, steps, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Repeat, times)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limit, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FillNull, column, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pad, column, length, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Lookup, column, vocabulary, unknown)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hash, column, buckets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Split, sizes, part, seed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Map, options, payload, processes, token)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MapSpec, input, output, payload)
static void to_json(Json& json, const Cache& /*verb*/) {
  json = Json::object();
}
static void from_json(const Json& /*json*/, Cache& /*verb*/) {}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, reader, verbs, fingerprint)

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
  return to_bytes({{"version", kVersion}, {"recipe", recipe}});
}

std::string encode(const std::vector<image::Step>& steps) {
  return to_bytes(steps);
}

std::string encode(const MapSpec& brief) {
  return to_bytes(brief);
}

MapSpec decode_map_spec(std::string_view bytes) {
  return Json::from_cbor(bytes).get<MapSpec>();
}

Recipe decode(std::string_view bytes) {
  try {
    const Json json = Json::from_cbor(bytes);
    if (const int version = json.at("version"); version != kVersion) {
      fail<DataError>(
          "the dataset's plan has format version {}, and this Headrace reads version {}; {}",
          version, kVersion, version > kVersion ? "upgrade Headrace" : "it is damaged");
    }
    return json.at("recipe").get<Recipe>();
  } catch (const Json::exception& error) {
    fail<DataError>("the dataset's plan is damaged: {}", error.what());
  }
}

}  // namespace recipe
}  // namespace headrace
