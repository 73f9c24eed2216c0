#include "headrace/cursor.h"

#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/json_depth.h"

namespace headrace {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 4> kShuffles = {"none", "blocks", "window", "global"};

const Json& member(const Json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end()) {
    fail<CursorError>("the cursor has no '{}'; pass what Loader.state_dict() returned", name);
  }
  return *found;
}

uint64_t number(const Json& object, const char* name, uint64_t max) {
  const Json& value = member(object, name);
  if (!value.is_number_unsigned() || value.get<uint64_t>() > max) {
    fail<CursorError>("the cursor's '{}' must be a whole number from 0 to {}, not {}", name, max,
                      value.is_primitive() ? value.dump() : value.type_name());
  }
  return value.get<uint64_t>();
}

int64_t count(const Json& object, const char* name) {
  return static_cast<int64_t>(number(object, name, uint64_t{1} << 62));
}

std::string text_of(const Json& object, const char* name) {
  const Json& value = member(object, name);
  if (!value.is_string()) {
    fail<CursorError>("the cursor's '{}' must be text, not {}", name, value.type_name());
  }
  return value.get<std::string>();
}

}  // namespace

std::string_view name_of(Shuffle shuffle) {
  return kShuffles.at(static_cast<size_t>(shuffle));
}

Shuffle parse_shuffle(std::string_view name) {
  for (size_t i = 0; i < kShuffles.size(); ++i) {
    if (kShuffles[i] == name) return static_cast<Shuffle>(i);
  }
  fail<ArgumentError>("unknown shuffle '{}'; use 'global', 'window', 'blocks' or 'none'", name);
}

std::string Cursor::to_json() const {
  Json json{{"version", kVersion},
            {"epoch", epoch},
            {"position", position},
            {"global_batch_size", global_batch_size},
            {"shuffle", name_of(order.shuffle)},
            {"seed", order.seed},
            {"lanes", order.lanes},
            {"window_rows", order.window_rows},
            {"rows", rows},
            {"fingerprint", fingerprint}};
  if (!content.empty()) json["content"] = content;
  return json.dump();
}

Cursor Cursor::from_json(std::string_view text) {
  const Json json =
      Json::parse(nests_too_deep(text) ? "" : text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) {
    fail<CursorError>("the cursor is not a JSON object; pass what Loader.state_dict() returned");
  }
  if (const int64_t version = count(json, "version"); version != kVersion) {
    fail<CursorError>("the cursor has format version {}, and this Headrace reads version {}; {}",
                      version, kVersion, version > kVersion ? "upgrade Headrace" : "it is damaged");
  }
  Cursor cursor;
  cursor.epoch = count(json, "epoch");
  cursor.position = count(json, "position");
  cursor.global_batch_size = count(json, "global_batch_size");
  try {
    cursor.order.shuffle = parse_shuffle(text_of(json, "shuffle"));
  } catch (const ArgumentError& error) {
    fail<CursorError>("the cursor has an {}", error.what());
  }
  cursor.order.seed = number(json, "seed", std::numeric_limits<uint64_t>::max());
  cursor.order.lanes = count(json, "lanes");
  cursor.order.window_rows = count(json, "window_rows");
  cursor.rows = count(json, "rows");
  cursor.fingerprint = text_of(json, "fingerprint");
  if (json.contains("content")) cursor.content = text_of(json, "content");
  if (cursor.position != 0 && (cursor.position >= cursor.rows || cursor.global_batch_size == 0 ||
                               cursor.position % cursor.global_batch_size != 0)) {
    fail<CursorError>("the cursor is damaged: no step of {} rows starts at position {} of {}",
                      cursor.global_batch_size, cursor.position, cursor.rows);
  }
  return cursor;
}

}  // namespace headrace
