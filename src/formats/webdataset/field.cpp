#include "formats/webdataset/field.h"

#include <algorithm>
#include <array>

#include "formats/values/npy.h"
#include "headrace/error.h"
#include "storage/memory/file_system.h"

namespace headrace::formats {
namespace {

constexpr int64_t kMaxInflatedBytes = kGiB;

std::string_view ending_of(std::string_view field) {
  if (field.ends_with(".gz")) field.remove_suffix(3);
  return field.substr(field.rfind('.') + 1);
}

/// `member` must outlive the stream.
ByteStream gzip_stream(Cell member) {
  const storage::FileInfo info{.size = std::ssize(member)};
  const std::shared_ptr<std::byte> borrowed(std::shared_ptr<void>(),
                                            const_cast<std::byte*>(member.data()));
  return {storage::memory_file({borrowed, info.size}, info), info, Compression::kGzip};
}

/// Decompresses a gzip member, and keeps up to `kept_bytes` of it in `content`. Returns the full
/// size, or nothing if the member is damaged or too large.
std::optional<int64_t> inflate(Cell member, int64_t kept_bytes, std::string& content) {
  content.clear();
  try {
    ByteStream stream = gzip_stream(member);
    while (!stream.at_end()) {
      const std::string_view part = text_of(stream.view_at_most(64 * kKiB));
      if (stream.position() > kMaxInflatedBytes) return std::nullopt;
      if (stream.position() <= kept_bytes) content += part;
    }
    return stream.position();
  } catch (const DataError&) {
    return std::nullopt;
  }
}

/// Returns up to `bytes` from the start of a gzip member, or nothing if that is damaged.
std::string inflated_start(Cell member, int64_t bytes) {
  try {
    return std::string(text_of(gzip_stream(member).view_at_most(bytes)));
  } catch (const DataError&) {
    return {};
  }
}

/// A large member is measured before it is kept, so that refusing it takes little memory.
std::optional<std::string> inflated(Cell member) {
  std::string content;
  const std::optional<int64_t> bytes = inflate(member, 32 * kMiB, content);
  if (!bytes) return std::nullopt;
  if (*bytes > std::ssize(content)) {
    content.reserve(*bytes);
    inflate(member, *bytes, content);
  }
  return content;
}

}  // namespace

bool needs_first_member(const std::string& field) {
  return ending_of(field) == "npy";
}

void survey_array(const std::string& field, int64_t bytes, ByteStream& stream,
                  MemberSurvey& survey) {
  constexpr int64_t kHeaderBytes = 512;
  constexpr int64_t kZippedStartBytes = 128 * kKiB;  // A stream inflates 64 KiB at a time.
  std::string content;
  Cell start;
  if (field.ends_with(".gz")) {
    content = inflated_start(stream.view_at_most(std::min(bytes, kZippedStartBytes)), kHeaderBytes);
    start = cell_of(content);
  } else {
    start = stream.view_at_most(std::min(bytes, kHeaderBytes));
  }
  const auto array = parse_npy(start);
  if (!array) return;
  const int64_t value_bytes = bytes - std::ssize(start) + std::ssize(array->values);
  if (field.ends_with(".gz") || takes_bytes(*array, value_bytes)) survey.add_array(field, *array);
}

Field member_field(const std::string& field, Cell first_member, bool one_size,
                   const MemberSurvey& survey) {
  constexpr std::array<std::string_view, 7> kIntegers = {"cls",   "cls2", "class", "count",
                                                         "index", "inx",  "id"};
  constexpr std::array<std::string_view, 5> kTexts = {"txt", "text", "transcript", "json", "jsn"};
  const std::string_view ending = ending_of(field);
  if (std::ranges::count(kIntegers, ending) > 0) return {.dtype = DType::kInt64};
  if (std::ranges::count(kTexts, ending) > 0) return {.kind = Kind::kString};
  if (needs_first_member(field)) {
    const bool zipped = field.ends_with(".gz");
    const std::string content = zipped ? inflated(first_member).value_or("") : "";
    const auto array = parse_npy(zipped ? cell_of(content) : first_member);
    if (array) return field_for(*array, one_size && !zipped, survey.extents(field, *array));
  }
  return {.kind = Kind::kBytes};
}

void put_member(const std::string& field, Cell member, ColumnBuilder& builder) {
  std::optional<std::string> content;
  if (field.ends_with(".gz")) {
    content = inflated(member);
    if (!content) {
      builder.put_gap("it is no whole gzip file of up to 1GiB");
      return;
    }
    member = cell_of(*content);
  }
  if (builder.field().kind == Kind::kBytes || builder.field().kind == Kind::kString) {
    builder.put(member);
  } else if (needs_first_member(field)) {
    append_array(parse_npy(member), builder);
  } else {
    builder.append_parsed<int64_t>(text_of(member));
  }
}

}  // namespace headrace::formats
