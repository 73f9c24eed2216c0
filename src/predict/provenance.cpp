#include "predict/provenance.h"

#include <algorithm>
#include <array>

#include "core/fingerprint.h"
#include "dataset/logical/plan_json.h"

namespace headrace::predict {
namespace {

using dataset::Json;

struct Aspect {
  const char* key;
  std::string Provenance::* value;
  std::string_view other;  ///< Completes "holds the results of".
};

constexpr int kNoteVersion = 1;
constexpr std::array<Aspect, 8> kAspects = {{
    {"data", &Provenance::data, "other data"},
    {"files", &Provenance::files, "other data, or of files that have since been moved or written"},
    {"verbs", &Provenance::verbs, "other columns, verbs or mapped functions of the data"},
    {"function", &Provenance::function, "another function, or of one that refers to other values"},
    {"config", &Provenance::config, "another config"},
    {"id_column", &Provenance::id_column, "a call with another id_column"},
    {"tasks", &Provenance::tasks, "a version of Headrace that cuts other tasks"},
    {"weights", &Provenance::weights, ""},
}};

/// Adds the rows that a plan has in memory to `hash`, and returns its calls without those rows.
dataset::LogicalPlan take_arrays(const Plan& plan, Fingerprint& hash) {
  const auto add = [&](const Buffer& array) {
    // A larger array is likely to be a mapped file, of which evenly spaced pieces are read.
    constexpr int64_t kMaxPieces = 1024;
    const int64_t stride = std::max(kMiB, array.size() / kMaxPieces);
    for (int64_t at = 0; at < array.size(); at += stride) {
      const auto piece = array.as<const std::byte>().subspan(at, std::min(kMiB, array.size() - at));
      hash.add(static_cast<int64_t>(hash_bytes(piece)));
    }
    return std::optional(storage::FileRegion{});
  };
  return plan.logical.edited({.region = add});
}

/// A plan's own stamp is random once it has arrays, so the lists of its files stand in for it.
std::string stamp_of(const Plan& plan) {
  if (!plan.holds_rows) return plan.stamp;
  Fingerprint hash;
  const auto add = [&](const storage::FileListPtr& files) {
    hash.add(dataset::to_cbor(dataset::to_json(files)));
    return files;
  };
  std::ignore = plan.logical.edited({.files = add});
  return hash.hex();
}

/// Replaces what differs from program to program in the maps and filters of some stored calls.
void describe_maps(Json& json, const PredictOptions& options) {
  // The data's fingerprint covers the rows that a filter has kept.
  if (json.is_object() && json.contains("conditions")) json = nullptr;
  if (json.is_object() && json.contains("payload") && json.contains("token")) {
    json["token"] = options.describe_map(json["payload"].get_ref<const std::string&>());
    json.erase("payload");
    json.erase("processes");
    return;
  }
  if (!json.is_structured()) return;
  for (Json& item : json) describe_maps(item, options);
}

/// Adds the verbs of all plans within `json`, such as the parts of a `concat`.
void add_verbs(Json& json, const PredictOptions& options, Fingerprint& hash) {
  if (json.is_object() && json.contains("verbs") && json.contains("reader")) {
    add_verbs(json["reader"], options, hash);
    describe_maps(json["verbs"], options);
    hash.add(dataset::to_cbor(json["verbs"]));
    return;
  }
  if (!json.is_structured()) return;
  for (Json& item : json) add_verbs(item, options, hash);
}

/// The signature of a column is random once a function without a version has had a part in it.
std::string hash_verbs(const Plan& plan, const dataset::LogicalPlan& calls,
                       const PredictOptions& options) {
  Fingerprint hash;
  bool unversioned = false;
  for (const dataset::NodePtr& column : plan.columns) {
    hash.add(column->field.name).add(column->field.type_name());
    if (!column->lineage.unversioned) hash.add(column->signature);
    // A cast of decimals to float64 changes what is written, but not the signature.
    for (const std::string& type : column->lineage.logical_types) {
      if (type != formats::kPlainType) hash.add(type);
    }
    unversioned |= column->lineage.unversioned;
  }
  if (!unversioned) return hash.hex();
  Json stored;
  try {
    stored = dataset::to_json(std::vector{calls});
  } catch (const ArgumentError&) {
    // Nothing is known of a function that cannot leave its process, unless it has a version.
    for (const dataset::NodePtr& column : plan.columns) hash.add(column->signature);
  }
  add_verbs(stored, options, hash);
  return hash.hex();
}

}  // namespace

Provenance::Provenance(const Plan& plan, std::span<const Range> ranges,
                       const PredictOptions& options)
    : files(stamp_of(plan)),
      id_column(options.id_column),
      function(options.function),
      config(options.config) {
  Fingerprint rows;
  rows.add(plan.source->manifest().fingerprint);
  verbs = hash_verbs(plan, take_arrays(plan, rows), options);
  data = rows.hex();
  Fingerprint cut;
  for (const Range& ids : ranges) cut.add(ids.end);
  tasks = cut.hex();
}

std::optional<Provenance> Provenance::from_note(std::string_view note) {
  const Json json = Json::parse(note, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("version", Json()) != kNoteVersion) return std::nullopt;
  Provenance stored;
  for (const Aspect& aspect : kAspects) {
    const auto found = json.find(aspect.key);
    if (found == json.end() || !found->is_string()) return std::nullopt;
    stored.*aspect.value = found->get<std::string>();
  }
  const Json inputs = json.value("inputs", Json::object());
  if (!inputs.is_object() || !std::ranges::all_of(inputs, &Json::is_string)) return std::nullopt;
  inputs.get_to(stored.inputs);
  return stored;
}

std::string Provenance::to_note() const {
  Json json = {{"version", kNoteVersion}, {"inputs", inputs}};
  for (const Aspect& aspect : kAspects) json[aspect.key] = this->*aspect.value;
  return json.dump();
}

std::string Provenance::difference_to(const Provenance& stored) const {
  for (const Aspect& aspect : kAspects) {
    if (this->*aspect.value != stored.*aspect.value) return std::string(aspect.other);
  }
  return {};
}

}  // namespace headrace::predict
