#include "formats/webdataset_field.h"

#include <algorithm>
#include <array>

#include "formats/byte_stream.h"
#include "formats/stored_array.h"
#include "headrace/error.h"
#include "storage/memory_file_system.h"

namespace headrace {
namespace {

constexpr int64_t kMostInflatedBytes = kGiB;

std::string_view ending_of(std::string_view field) {
  if (field.ends_with(".gz")) field.remove_suffix(3);
  return field.substr(field.rfind('.') + 1);
}

/// Nothing if it is damaged or too large.
std::optional<std::string> inflated(Cell member) {
  const FileInfo info{.size = std::ssize(member)};
  const std::shared_ptr<std::byte> borrowed(std::shared_ptr<void>(),
                                            const_cast<std::byte*>(member.data()));
  std::string content;
  try {
    ByteStream stream(memory_file({borrowed, info.size}, info), info, Compression::kGzip);
    while (!stream.at_end()) {
      content += text_of(stream.view_at_most(64 * kKiB));
      if (std::ssize(content) > kMostInflatedBytes) return std::nullopt;
    }
  } catch (const DataError&) {
    return std::nullopt;
  }
  return content;
}

}  // namespace

bool needs_first_member(const std::string& field) {
  return ending_of(field) == "npy";
}

Field member_field(const std::string& field, Cell first_member, bool one_size) {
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
    if (array) return field_for(*array, one_size && !zipped);
  }
  return {.kind = Kind::kBytes};
}

void put_member(const std::string& field, Cell member, ColumnFiller& filler) {
  std::optional<std::string> content;
  if (field.ends_with(".gz")) {
    content = inflated(member);
    if (!content) {
      filler.put_gap("it is no whole gzip file of up to 1GiB");
      return;
    }
    member = cell_of(*content);
  }
  if (filler.field().kind == Kind::kBytes || filler.field().kind == Kind::kString) {
    filler.put(member);
  } else if (needs_first_member(field)) {
    put_array(parse_npy(member), filler);
  } else {
    filler.put_parsed<int64_t>(text_of(member));
  }
}

}  // namespace headrace
