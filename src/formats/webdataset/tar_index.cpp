#include "formats/webdataset/tar_index.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/host.h"
#include "core/lower_case.h"
#include "core/progress.h"
#include "core/thread/parallel_for.h"
#include "formats/webdataset/field.h"
#include "formats/webdataset/tar.h"

namespace headrace::formats {
namespace {

using Member = TarIndex::Member;
using Sample = TarIndex::Sample;

constexpr size_t kMaxFields = 4096;

/// Numbers names in the order in which they come.
class FieldNumbers {
 public:
  uint32_t of(const std::string& name, const std::string& path) {
    const auto [entry, added] = numbers_.try_emplace(name, names.size());
    if (added) names.push_back(name);
    if (names.size() > kMaxFields) {
      fail<DataError>(
          "'{}' has over {} fields, such as '{}'. A sample's key ends at the first dot "
          "of its files' names, so rename the files",
          path, kMaxFields, name);
    }
    return entry->second;
  }

  std::vector<std::string> names;

 private:
  std::map<std::string, uint32_t> numbers_;
};

/// The samples of one shard or of all, as the index holds them.
struct Samples {
  std::vector<Sample> samples;
  std::vector<Member> members;
  std::string keys;
  FieldNumbers fields;
  MemberSurvey survey;
};

/// Whether a member is hidden, or lies in a top folder such as "__meta__".
bool is_tar_metadata(const std::string& name) {
  const std::string_view top = std::string_view(name).substr(0, name.find('/'));
  return (top.starts_with("__") && top.ends_with("__")) || name[name.rfind('/') + 1] == '.';
}

/// The dot at which the key ends, unless the member is no part of a sample.
std::optional<size_t> key_end(const std::string& name) {
  const size_t dot = name.find('.', name.rfind('/') + 1);
  return is_tar_metadata(name) || dot == std::string::npos ? std::nullopt : std::optional(dot);
}

Samples index_shard(const storage::FileSet& files, size_t index, TarIndex::Shard& shard) {
  const storage::FileInfo& file = files.files[index];
  shard.compression = compression_of(*files.open(index), file);
  ByteStream stream =
      ByteStream::through(files, index, shard.compression, {0, file.size}, BufferPool(32 * kMiB));
  Samples found;
  std::vector<std::vector<Member>> groups;
  std::unordered_map<std::string, size_t> group_of;
  const auto add_file = [&](const std::string& name, Range content) {
    const auto dot = key_end(name);
    if (!dot && !is_tar_metadata(name)) found.survey.nameless.add(name);
    if (!dot) return;
    const std::string field_name = lower_case(name.substr(*dot + 1));
    const uint32_t field = found.fields.of(field_name, file.path);
    if (content.begin == stream.position() && needs_first_member(field_name))
      survey_array(field_name, content.size(), stream, found.survey);
    const auto [entry, added] = group_of.try_emplace(name.substr(0, *dot));
    // A field that its key already has begins another sample: archives were joined.
    if (added || std::ranges::count(groups[entry->second], field, &Member::field) > 0) {
      entry->second = groups.size();
      groups.emplace_back();
      found.samples.push_back({0, std::ssize(found.keys)});
      found.keys += entry->first;
    }
    groups[entry->second].push_back({content.begin, static_cast<uint32_t>(content.size()), field});
  };
  walk_tar(stream, {add_file, [&](const std::string& name) {
                      if (key_end(name)) found.survey.links.add(name);
                    }});
  shard.samples = std::ssize(groups);
  shard.content_bytes = stream.position();
  int64_t end = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    std::ranges::sort(groups[i], {}, &Member::offset);
    found.samples[i].first_member = std::ssize(found.members);
    for (const Member& member : groups[i]) {
      shard.in_order = shard.in_order && member.offset >= end;
      end = member.offset + member.bytes;
      found.members.push_back(member);
    }
  }
  return found;
}

/// The index has six sections. Each holds its length and then its bytes up to a multiple of eight.
Buffer build(const storage::FileSet& files) {
  std::vector<TarIndex::Shard> shards(files.files.size());
  std::vector<Samples> parts(shards.size());
  Progress progress("indexing " + files.title(), std::ssize(shards), "shards");
  parallel_for(std::ssize(shards),
               files.file_system->remote() ? 8 : std::clamp(usable_cpus(), 4, 16),
               [&](int64_t i, int /*worker*/) {
                 parts[i] = index_shard(files, i, shards[i]);
                 progress.add(1);
               });
  Samples all;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Samples part = std::move(parts[i]);
    std::vector<uint32_t> numbers;
    numbers.reserve(part.fields.names.size());
    for (const std::string& name : part.fields.names)
      numbers.push_back(all.fields.of(name, files.files[i].path));
    for (const Sample& sample : part.samples) {
      all.samples.push_back({sample.first_member + std::ssize(all.members),
                             sample.key_offset + std::ssize(all.keys)});
    }
    for (const Member& member : part.members)
      all.members.push_back({member.offset, member.bytes, numbers[member.field]});
    all.keys += part.keys;
    all.survey.merge(part.survey);
  }
  all.samples.push_back({std::ssize(all.members), std::ssize(all.keys)});
  std::string names;
  for (const std::string& name : all.fields.names) names += name + '/';
  const std::string survey = all.survey.encode();
  const std::array<Cell, 6> sections = {std::as_bytes(std::span(shards)),
                                        std::as_bytes(std::span(all.samples)),
                                        std::as_bytes(std::span(all.members)),
                                        cell_of(all.keys),
                                        cell_of(names),
                                        cell_of(survey)};
  int64_t total = 0;
  for (const Cell section : sections) total += 8 + round_up(std::ssize(section), 8);
  Buffer bytes = allocate_buffer(total);
  std::ranges::fill(bytes.as<std::byte>(), std::byte{0});
  std::byte* to = bytes.data();
  for (const Cell section : sections) {
    *reinterpret_cast<int64_t*>(to) = std::ssize(section);
    std::ranges::copy(section, to + 8);
    to += 8 + round_up(std::ssize(section), 8);
  }
  return bytes;
}

Buffer find_or_build(const storage::FileSet& files, storage::Indexes& indexes) {
  const std::string key = Fingerprint().add("tar index 2").add(files.stamp()).hex();
  return storage::index_of_files(files, key, indexes, storage::kMinCachedPassBytes,
                                 [&] { return build(files); });
}

template <typename T>
std::span<const T> next_section(const Buffer& bytes, int64_t& at) {
  const int64_t size = at + 8 <= bytes.size() ? load_unaligned<int64_t>(bytes.data() + at) : -1;
  if (size < 0 || size > bytes.size() - at - 8) {
    fail<IoError>("a cached index of tar files is damaged; run `headrace cache clear`");
  }
  return bytes.slice(std::exchange(at, at + 8 + round_up(size, 8)) + 8, size).as<const T>();
}

}  // namespace

TarIndex::TarIndex(const storage::FileSet& files, storage::Indexes& indexes)
    : bytes_(find_or_build(files, indexes)) {
  int64_t at = 0;
  shards_ = next_section<Shard>(bytes_, at);
  samples_ = next_section<Sample>(bytes_, at);
  members_ = next_section<Member>(bytes_, at);
  keys_ = text_of(next_section<std::byte>(bytes_, at));
  for (std::string_view names = text_of(next_section<std::byte>(bytes_, at)); !names.empty();) {
    fields_.push_back({.name = std::string(names.substr(0, names.find('/'))), .first_sample = -1});
    names.remove_prefix(fields_.back().name.size() + 1);
  }
  survey_ = MemberSurvey::decode(text_of(next_section<std::byte>(bytes_, at)));
  std::vector<uint32_t> first_bytes(fields_.size());
  for (int64_t sample = 0; sample + 1 < std::ssize(samples_); ++sample) {
    for (const Member& member : members(sample)) {
      FieldInfo& field = fields_.at(member.field);
      if (field.first_sample < 0) {
        field.first_sample = sample;
        first_bytes[member.field] = member.bytes;
      }
      field.bytes += member.bytes;
      field.one_size = field.one_size && member.bytes == first_bytes[member.field];
    }
  }
}

}  // namespace headrace::formats
