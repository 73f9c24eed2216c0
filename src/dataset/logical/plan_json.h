#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "core/fail.h"
#include "core/memory/buffer_pool.h"
#include "dataset/logical/op.h"
#include "headrace/fields.h"
#include "headrace/schema.h"
#include "headrace/storage_options.h"
#include "headrace/value.h"

// The arguments of readers and verbs as JSON values. This is how a plan is stored, and how Python
// passes arguments. A struct is an object with the names in its HEADRACE_FIELDS. A member that the
// object lacks keeps its default, so a plan from before that member was added still opens.
namespace headrace::dataset {

/// A member that stays in its process, such as a function or a socket. It is not stored.
template <typename T>
struct Transient {
  T value{};
};

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

/// These types have stored forms of their own. In a list of plans, an op that an earlier plan has
/// too is stored as the index of that plan.
Json to_json(const std::vector<LogicalPlan>& plans);
Json to_json(const storage::FileList& files);
std::vector<LogicalPlan> plans_from_json(const Json& json);
storage::FileList files_from_json(const Json& json);

template <typename T>
Json to_json(const T& value) {
  if constexpr (HasFields<T>) {
    Json object = Json::object();
    for_each_member<T>([&]<typename M>(const NamedMember<T, M>& member) {
      if constexpr (!kIsA<M, Transient>) object[member.name] = to_json(value.*member.pointer);
    });
    return object;
  } else if constexpr (kIsA<T, std::variant>) {
    // The index is stored, so alternatives may only be added at the end.
    return std::visit([&](const auto& held) { return Json::array({value.index(), to_json(held)}); },
                      value);
  } else if constexpr (kIsA<T, std::optional> || kIsA<T, std::shared_ptr>) {
    return value ? to_json(*value) : Json();
  } else if constexpr (kIsA<T, std::vector>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(to_json(item));
    return array;
  } else if constexpr (std::is_same_v<T, Buffer>) {
    const auto bytes = value.template as<const uint8_t>();
    return Json::binary(std::vector(bytes.begin(), bytes.end()));
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    return {};
  } else {
    return value;
  }
}

/// Throws Json::exception for a value of the wrong type, and DataError for a name or an index that
/// this release does not know.
template <typename T>
T from_json(const Json& json);

[[noreturn]] inline void fail_unknown(std::string_view what) {
  fail<DataError>("the dataset's plan has {}, which this Headrace does not know; upgrade Headrace",
                  what);
}

template <HasFields T>
T struct_from_json(const Json& json) {
  T value{};
  for (const auto& [name, given] : json.get_ref<const Json::object_t&>()) {
    bool known = false;
    for_each_member<T>([&]<typename M>(const NamedMember<T, M>& member) {
      if constexpr (!kIsA<M, Transient>) {
        if (member.name != name) return;
        value.*member.pointer = from_json<M>(given);
        known = true;
      }
    });
    if (!known) fail_unknown(fmt::format("the argument '{}' of {}", name, kStructName<T>));
  }
  return value;
}

/// Reads `[tag, value]`. A stored tag is the alternative's index; Python gives its struct's name.
template <typename Variant, size_t kIndex = 0>
Variant variant_from_json(const Json& json) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    fail_unknown("the step " + json.at(0).dump());
  } else {
    using Held = std::variant_alternative_t<kIndex, Variant>;
    bool chosen = json.at(0) == kIndex;
    if constexpr (HasFields<Held>) chosen = chosen || json.at(0) == kStructName<Held>;
    return chosen ? Variant(std::in_place_index<kIndex>, from_json<Held>(json.at(1)))
                  : variant_from_json<Variant, kIndex + 1>(json);
  }
}

/// Python gives a constant without a tag.
inline Value value_from_json(const Json& json) {
  if (json.is_array()) return variant_from_json<Value>(json);
  if (json.is_null()) return {};
  if (json.is_object()) return from_json<Time>(json);
  if (json.is_number_float()) return json.get<double>();
  if (!json.is_number()) return from_json<std::string>(json);
  if (json.is_number_unsigned() && !std::in_range<int64_t>(json.get<uint64_t>()))
    return json.get<uint64_t>();
  return json.get<int64_t>();
}

/// Python gives pairs of the user's own names and values.
inline StorageOptions storage_from_json(const Json& json) {
  if (!json.is_array()) return struct_from_json<StorageOptions>(json);
  return StorageOptions::parse(json.get<std::vector<std::pair<std::string, std::string>>>());
}

template <typename T>
T from_json(const Json& json) {
  if constexpr (std::is_same_v<T, Value>) {
    return value_from_json(json);
  } else if constexpr (std::is_same_v<T, std::vector<LogicalPlan>>) {
    return plans_from_json(json);
  } else if constexpr (std::is_same_v<T, storage::FileList>) {
    return files_from_json(json);
  } else if constexpr (std::is_same_v<T, StorageOptions>) {
    return storage_from_json(json);
  } else if constexpr (std::is_same_v<T, DType>) {
    return json.is_string() ? parse_dtype(json.get<std::string>()) : json.get<DType>();
  } else if constexpr (HasFields<T>) {
    return struct_from_json<T>(json);
  } else if constexpr (kIsA<T, std::variant>) {
    return variant_from_json<T>(json);
  } else if constexpr (kIsA<T, std::optional>) {
    return json.is_null() ? T() : T(from_json<typename T::value_type>(json));
  } else if constexpr (kIsA<T, std::shared_ptr>) {
    using Held = std::remove_const_t<typename T::element_type>;
    return json.is_null() ? nullptr : std::make_shared<const Held>(from_json<Held>(json));
  } else if constexpr (kIsA<T, std::vector>) {
    T items;
    for (const Json& item : json.get_ref<const Json::array_t&>())
      items.push_back(from_json<typename T::value_type>(item));
    return items;
  } else if constexpr (std::is_same_v<T, Buffer>) {
    Buffer buffer = allocate_buffer(std::ssize(json.get_binary()));
    std::ranges::copy(json.get_binary(), buffer.as<uint8_t>().begin());
    return buffer;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return json.is_binary() ? T(json.get_binary().begin(), json.get_binary().end()) : json.get<T>();
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    return {};
  } else {
    return json.get<T>();
  }
}

/// CBOR, unlike JSON text, takes file names that are not UTF-8.
inline std::string to_cbor(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

}  // namespace headrace::dataset
