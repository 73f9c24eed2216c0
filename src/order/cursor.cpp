#include "headrace/cursor.h"

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/json_depth.h"
#include "order/mix_cursor.h"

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

uint64_t number(const Json& value, const char* name, uint64_t max) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > max) {
    fail<CursorError>("the cursor's '{}' must be a whole number from 0 to {}, not {}", name, max,
                      value.is_primitive() ? value.dump() : value.type_name());
  }
  return value.get<uint64_t>();
}

int64_t count(const Json& object, const char* name) {
  return static_cast<int64_t>(number(member(object, name), name, uint64_t{1} << 62));
}

std::string text_of(const Json& object, const char* name) {
  const Json& value = member(object, name);
  if (!value.is_string()) {
    fail<CursorError>("the cursor's '{}' must be text, not {}", name, value.type_name());
  }
  return value.get<std::string>();
}

const Json& list_of(const Json& object, const char* name) {
  const Json& value = member(object, name);
  if (!value.is_array() || value.empty())
    fail<CursorError>("the cursor's '{}' must be a list that is not empty", name);
  return value;
}

std::vector<int64_t> counts(const Json& object, const char* name, int64_t max) {
  std::vector<int64_t> all;
  for (const Json& value : list_of(object, name))
    all.push_back(static_cast<int64_t>(number(value, name, max)));
  return all;
}

Json sources_to_json(Cursor cursor) {
  order::forget_unreachable_places(cursor);
  const std::vector<int64_t> taken = order::rows_taken(cursor);
  Json sources = Json::array();
  for (const MixedSource& source : cursor.mix.sources) {
    sources.push_back({{"name", source.name},
                       {"taken", taken[sources.size()]},
                       {"rows", source.rows},
                       {"fingerprint", source.fingerprint},
                       {"lanes", source.lanes},
                       {"window_rows", source.window_rows},
                       {"weights", source.weights}});
  }
  return sources;
}

void read_length_groups(const Json& json, Cursor& cursor) {
  cursor.length_groups = {text_of(json, "group_by_length"), text_of(json, "lengths")};
  if (cursor.position == 0) return;
  std::vector<RampStage>& steps = cursor.length_groups.steps;
  for (const Json& item : list_of(json, "grouped_steps")) {
    const RampStage stage{count(item, "position"), count(item, "rows")};
    if (stage.global_batch_size == 0 || stage.position >= cursor.rows ||
        (steps.empty() ? stage.position != 0 : stage.position <= steps.back().position)) {
      fail<CursorError>("the cursor is damaged: its 'grouped_steps' are not those of an epoch");
    }
    steps.push_back(stage);
  }
}

void read_mix(const Json& json, Cursor& cursor) {
  MixState& mix = cursor.mix;
  mix.stages = counts(json, "stages", order::kMaxTurns);
  bool sound = cursor.rows > 0 && mix.stages.front() == 0 && std::ranges::is_sorted(mix.stages);
  std::vector<int64_t> taken;
  int64_t turns = 0;
  for (const Json& source : list_of(json, "sources")) {
    mix.sources.push_back({text_of(source, "name"), count(source, "rows"),
                           text_of(source, "fingerprint"), count(source, "lanes"),
                           count(source, "window_rows"),
                           counts(source, "weights", order::kMaxWeight)});
    taken.push_back(count(source, "taken"));
    turns = std::min(turns + taken.back(), order::kMaxTurns);
    sound &= mix.sources.back().weights.size() == mix.stages.size();
  }
  for (size_t stage = 0; sound && stage < mix.stages.size(); ++stage) {
    sound = std::ranges::any_of(mix.sources,
                                [&](const MixedSource& one) { return one.weights[stage] > 0; });
  }
  if (!sound || turns == order::kMaxTurns)
    fail<CursorError>("the cursor is damaged: its sources and stages are not those of a mix");
  order::set_rows_taken(cursor, taken);
}

}  // namespace

int64_t Cursor::step() const {
  return position == 0 ? 0 : divide_up(position, global_batch_size) + extra_steps;
}

void Cursor::change_global_batch_size(int64_t new_rows) {
  extra_steps = step() - divide_up(position, new_rows);
  global_batch_size = new_rows;
}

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
  Json json{{"version", 1},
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
  const size_t keys_of_version_1 = json.size();
  if (position > 0 && step() * global_batch_size != position) json["step"] = step();
  if (first_batch_size > 0) json["first_batch_size"] = first_batch_size;
  if (!length_groups.column.empty()) {
    json["group_by_length"] = length_groups.column;
    json["lengths"] = position > 0 ? length_groups.lengths : "";
    Json& steps = json["grouped_steps"] = Json::array();
    for (const RampStage& stage : position > 0 ? length_groups.steps : std::vector<RampStage>())
      steps.push_back({{"position", stage.position}, {"rows", stage.global_batch_size}});
  }
  if (!mix.sources.empty()) {
    json["stages"] = mix.stages;
    json["sources"] = sources_to_json(*this);
  }
  if (json.size() > keys_of_version_1) json["version"] = kVersion;
  return json.dump();
}

Cursor Cursor::from_json(std::string_view text) {
  const Json json =
      Json::parse(nests_too_deep(text) ? "" : text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) {
    fail<CursorError>("the cursor is not a JSON object; pass what Loader.state_dict() returned");
  }
  if (const int64_t version = count(json, "version"); version < 1 || version > kVersion) {
    fail<CursorError>(
        "the cursor has format version {}, and this Headrace reads up to version {}; {}", version,
        kVersion, version > kVersion ? "upgrade Headrace" : "it is damaged");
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
  cursor.order.seed = number(member(json, "seed"), "seed", std::numeric_limits<uint64_t>::max());
  cursor.order.lanes = count(json, "lanes");
  cursor.order.window_rows = count(json, "window_rows");
  cursor.rows = count(json, "rows");
  cursor.fingerprint = text_of(json, "fingerprint");
  if (json.contains("content")) cursor.content = text_of(json, "content");
  if (cursor.position != 0 &&
      (cursor.position >= cursor.rows || cursor.global_batch_size == 0 ||
       (cursor.position % cursor.global_batch_size != 0 && !json.contains("step")))) {
    fail<CursorError>("the cursor is damaged: no step of {} rows starts at position {} of {}",
                      cursor.global_batch_size, cursor.position, cursor.rows);
  }
  if (json.contains("step")) cursor.extra_steps = count(json, "step") - cursor.step();
  if (json.contains("first_batch_size")) cursor.first_batch_size = count(json, "first_batch_size");
  if (json.contains("group_by_length")) read_length_groups(json, cursor);
  if (json.contains("sources")) read_mix(json, cursor);
  return cursor;
}

}  // namespace headrace
