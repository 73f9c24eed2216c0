#include "train/checkpoint/checkpoint.h"

#include <filesystem>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/json_depth.h"
#include "train/metrics/metrics_json.h"

namespace headrace::train {
namespace {

std::string checksum_of(const Json& content) {
  return Fingerprint().add(dump(content)).hex();
}

/// `Place` is a `RunState` or a `Continuation`.
template <typename Place>
Json place_to_json(const Place& place) {
  Json json = {{"scope", place.scope}, {"loops", Json::array()}, {"loaders", Json::object()}};
  for (const EpochLoop& loop : place.loops) {
    json["loops"].push_back({{"done", loop.done}, {"left", loop.left}});
  }
  for (const auto& [name, progress] : place.loaders) {
    Json trained = Json::array();
    for (const auto& [scope, passes] : progress.trained) {
      trained.push_back(
          {{"scope", scope}, {"first", passes.first}, {"end", passes.end}, {"open", passes.open}});
      if (!passes.left_early.empty()) trained.back()["left_early"] = passes.left_early;
    }
    json["loaders"][name] = {{"cursor", Json::parse(progress.cursor.to_json())},
                             {"trained", trained},
                             {"continuous", progress.continuous},
                             {"by_hand", progress.by_hand}};
  }
  return json;
}

template <typename Place>
void read_place(const Json& json, Place& place) {
  place.scope = json.at("scope");
  for (const Json& loop : json.at("loops"))
    place.loops.push_back({loop.at("done"), loop.at("left")});
  for (const auto& [name, saved] : json.at("loaders").items()) {
    LoaderProgress& progress = place.loaders[name];
    progress.cursor = Cursor::from_json(dump(saved.at("cursor")));
    progress.continuous = saved.value("continuous", false);
    progress.by_hand = saved.value("by_hand", false);
    for (const Json& passes : saved.at("trained")) {
      progress.trained[passes.at("scope")] = {
          passes.at("first"), passes.at("end"), passes.at("open"),
          passes.value("left_early", std::map<int64_t, int64_t>())};
    }
  }
}

Json state_to_json(const RunState& state) {
  Json json = {{"steps", state.version.steps},
               {"stage", state.version.snapshots},
               {"rows", state.rows},
               {"reports", state.reports},
               {"seed", state.seed},
               {"early_reports", state.early_reports},
               {"logged", Json::object()},
               {"batches", state.batches},
               {"generators", Json::array()},
               {"shares_between_steps", state.shares_between_steps},
               {"at_sync", state.arrival.at_sync},
               {"logged_at_sync", state.arrival.logged},
               {"by_hand", state.arrival.by_hand}};
  json.update(place_to_json(state));
  for (const auto& [name, mean] : state.logged) {
    json["logged"][name] = {{"sum", number_to_json(mean.sum)}, {"weight", mean.weight}};
  }
  for (const GeneratorSeed& generator : state.generators) {
    json["generators"].push_back({{"seed", generator.seed}});
    if (generator.shared) json["generators"].back()["shared"] = *generator.shared;
  }
  if (const auto& continuation = state.continuation) {
    json["continuation"] = place_to_json(*continuation);
    json["continuation"]["reported"] = continuation->reported;
    json["continuation"]["program"] = continuation->program;
  }
  return json;
}

/// The keys that are read with a default are missing from the manifests of the first release.
RunState state_from_json(const Json& json) {
  RunState state{.version = {json.at("steps"), json.at("stage")},
                 .rows = json.at("rows"),
                 .reports = json.at("reports"),
                 .seed = json.at("seed"),
                 .early_reports = json.at("early_reports"),
                 .batches = json.value("batches", int64_t{0}),
                 .shares_between_steps = json.value("shares_between_steps", false),
                 .arrival = {json.value("at_sync", false), json.value("logged_at_sync", false),
                             json.value("by_hand", false)}};
  read_place(json, state);
  for (const auto& [name, mean] : json.at("logged").items()) {
    state.logged[name] = {number_from_json(mean.at("sum")), mean.at("weight")};
  }
  for (const Json& generator : json.value("generators", Json::array())) {
    state.generators.push_back({generator.at("seed")});
    if (generator.contains("shared")) state.generators.back().shared = generator["shared"] == true;
  }
  if (const auto saved = json.find("continuation"); saved != json.end()) {
    state.continuation = {.reported = saved->at("reported"), .program = saved->at("program")};
    read_place(*saved, *state.continuation);
  }
  return state;
}

void check_within_folder(const std::string& file) {
  const std::filesystem::path path(file);
  bool within = !file.empty() && path.is_relative() && file.find('\0') == std::string::npos;
  for (const auto& part : path) within = within && part != "..";
  if (!within) fail<DataError>("its manifest names a file outside its folder");
}

}  // namespace

std::string Checkpoint::to_json() const {
  Json content = {{"attached", attached},
                  {"metrics", metrics_to_json(metrics)},
                  {"state", state_to_json(state)},
                  {"files", Json::object()}};
  for (const auto& [file, stored] : files) {
    content["files"][file] = {{"size", stored.size}, {"checksum", stored.checksum}};
  }
  if (lacks_frozen) content["lacks_frozen"] = true;
  if (!resumable) content["resumable"] = false;
  if (shards > 0) content["shards"] = shards;
  // The checksum must cover the text that a reader sees, in which invalid UTF-8 has been replaced.
  content = Json::parse(dump(content));
  return dump({{"version", shards > 0 ? kVersion : 1},
               {"checksum", checksum_of(content)},
               {"content", content}},
              1) +
         '\n';
}

Checkpoint Checkpoint::from_json(std::string name, std::string_view text) {
  if (nests_too_deep(text)) fail<DataError>("its manifest nests over {} deep", kMaxNesting);
  try {
    const Json json = Json::parse(text.begin(), text.end());
    if (json.at("version").get<int64_t>() > kVersion) {
      fail<StateError>("checkpoint {} has format {}, from a later Headrace; upgrade to resume it",
                       name, dump(json["version"]));
    }
    const Json& content = json.at("content");
    if (json.at("checksum") != checksum_of(content)) {
      fail<DataError>("its manifest does not match its checksum");
    }
    Checkpoint checkpoint{.name = std::move(name),
                          .attached = content.at("attached"),
                          .state = state_from_json(content.at("state")),
                          .metrics = metrics_from_json(content.at("metrics")),
                          .lacks_frozen = content.value("lacks_frozen", false),
                          .resumable = content.value("resumable", true),
                          .shards = content.value("shards", int64_t{0})};
    for (const auto& [file, stored] : content.at("files").items()) {
      check_within_folder(file);
      checkpoint.files[file] = {stored.at("size"), stored.at("checksum")};
    }
    return checkpoint;
  } catch (const Json::exception& error) {
    fail<DataError>("its manifest is malformed: {}", error.what());
  } catch (const CursorError& error) {
    fail<DataError>("its manifest is malformed: {}", error.what());
  }
}

}  // namespace headrace::train
