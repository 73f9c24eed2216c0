#include "formats/webdataset/lost_samples.h"

#include <algorithm>
#include <set>

#include "headrace/warning.h"

namespace headrace::formats {
namespace {

/// Returns the "0" of a field such as "0.jpg" or "0.npy.gz". It is empty for "jpg".
std::string_view field_prefix(std::string_view field) {
  if (field.ends_with(".gz")) field.remove_suffix(3);
  const size_t dot = field.rfind('.');
  return field.substr(0, dot == std::string_view::npos ? 0 : dot);
}

/// Returns a sample all of whose fields have a prefix, and not all the same one.
std::optional<int64_t> find_sample_of_prefixes(const TarIndex& index) {
  for (int64_t sample = 0; sample < index.samples(); ++sample) {
    const auto prefix = [&](const TarIndex::Member& member) {
      return field_prefix(index.fields()[member.field].name);
    };
    const std::span<const TarIndex::Member> members = index.members(sample);
    const auto differs = [&](std::string_view own) { return own != prefix(members.front()); };
    if (std::ranges::none_of(members, &std::string_view::empty, prefix) &&
        std::ranges::any_of(members, differs, prefix)) {
      return sample;
    }
  }
  return std::nullopt;
}

/// Prefixes such as "left" and "right", or the numbers of a clip's frames, are meant as fields.
/// Those are few, and come in sample after sample. The parts of names that were cut at a dot are
/// either more than the samples, or differ from one sample to the next.
bool prefixes_look_like_keys(const TarIndex& index) {
  std::set<std::string_view> numbered;
  int64_t prefixed_fields = 0;
  for (const TarIndex::FieldInfo& field : index.fields()) {
    const std::string_view prefix = field_prefix(field.name);
    if (!prefix.empty()) ++prefixed_fields;
    if (prefix.find_first_of("0123456789") != std::string_view::npos) numbered.insert(prefix);
  }
  if (prefixed_fields < 2) return false;
  int64_t most_members = 0;
  for (int64_t sample = 0; sample < index.samples(); ++sample)
    most_members = std::max(most_members, std::ssize(index.members(sample)));
  return std::ssize(numbered) > index.samples() || prefixed_fields > 2 * most_members;
}

std::string digits_of_key(const TarIndex& index, int64_t sample) {
  std::string digits(index.key(sample));
  std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
  return digits;
}

/// Whether most samples are numbered, and have the fields of the sample before them, as far as the
/// shorter of the two goes. Those are clips, however many frames each has.
bool samples_look_like_clips(const TarIndex& index) {
  const auto fields_of = [&](int64_t sample) {
    std::set<int64_t> fields;
    for (const TarIndex::Member& member : index.members(sample)) fields.insert(member.field);
    return fields;
  };
  int64_t alike = 0;
  for (int64_t sample = 1; sample < index.samples(); ++sample) {
    if (digits_of_key(index, sample) == digits_of_key(index, sample - 1)) continue;
    const std::set<int64_t> own = fields_of(sample);
    const std::set<int64_t> previous = fields_of(sample - 1);
    if (std::ranges::includes(own, previous) || std::ranges::includes(previous, own)) ++alike;
  }
  return 2 * alike >= index.samples();
}

void warn_of_merged_samples(const TarIndex& index, const std::string& title) {
  if (!prefixes_look_like_keys(index)) return;
  const std::optional<int64_t> sample = find_sample_of_prefixes(index);
  if (!sample || samples_look_like_clips(index)) return;
  PassedOver members;
  for (const TarIndex::Member& member : index.members(*sample))
    members.add(fmt::format("{}.{}", index.key(*sample), index.fields()[member.field].name));
  warn(fmt::format(
      "in '{}', the files {} are merged into the one sample '{}', since a key ends at the first "
      "dot of a name. If each is a sample, pack them again with '_' for that dot. If they belong "
      "together, name the fields in columns=",
      title, members.names(), printable(index.key(*sample))));
}

}  // namespace

void warn_of_lost_samples(const TarIndex& index, const std::string& title,
                          const std::optional<std::vector<std::string>>& columns) {
  // A shard may come with a README and a LICENSE.
  constexpr int64_t kNotesInAShard = 2;
  const MemberSurvey& survey = index.survey();
  if (survey.links.count > 0) {
    warn(fmt::format(
        "in '{}', links that have no content in their tar file are passed over: {}. Pack the files "
        "again with `tar --dereference`",
        title, survey.links.names()));
  }
  if (survey.nameless.count >
      (index.samples() == 0 ? 0 : kNotesInAShard) * std::ssize(index.shards())) {
    warn(fmt::format(
        "in '{}', files whose names have no ending are passed over: {}. To make them samples, pack "
        "them again with an ending, which names their column",
        title, survey.nameless.names()));
  }
  const auto has_prefix = [](const std::string& name) { return !field_prefix(name).empty(); };
  if (!columns || std::ranges::none_of(*columns, has_prefix)) warn_of_merged_samples(index, title);
}

}  // namespace headrace::formats
