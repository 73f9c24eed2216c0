#include "formats/webdataset/member_survey.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"

namespace headrace::formats {
namespace {

std::string extents_key(const std::string& field, const NdArrayView& array) {
  return fmt::format("{}/{}/{}", field, name_of(array.dtype), array.shape.size());
}

}  // namespace

void MemberSurvey::add_extents(const std::string& key, const std::vector<int64_t>& extents) {
  std::vector<int64_t>& shared = extents_.try_emplace(key, extents).first->second;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (shared[axis] != extents[axis]) shared[axis] = kAnyExtent;
  }
}

void MemberSurvey::add_array(const std::string& field, const NdArrayView& array) {
  add_extents(extents_key(field, array), array.shape);
}

void MemberSurvey::merge(const MemberSurvey& other) {
  links.add(other.links.first, other.links.count);
  nameless.add(other.nameless.first, other.nameless.count);
  for (const auto& [key, extents] : other.extents_) add_extents(key, extents);
}

std::vector<int64_t> MemberSurvey::extents(const std::string& field,
                                           const NdArrayView& first) const {
  const auto found = extents_.find(extents_key(field, first));
  return found == extents_.end() ? first.shape : found->second;
}

std::string MemberSurvey::encode() const {
  std::string bytes;
  nlohmann::json::to_cbor(
      nlohmann::json::array({links.count, links.first, nameless.count, nameless.first, extents_}),
      bytes);
  return bytes;
}

MemberSurvey MemberSurvey::decode(std::string_view bytes) {
  try {
    const auto parts = nlohmann::json::from_cbor(bytes);
    MemberSurvey survey;
    survey.links = {parts.at(0), parts.at(1)};
    survey.nameless = {parts.at(2), parts.at(3)};
    parts.at(4).get_to(survey.extents_);
    return survey;
  } catch (const nlohmann::json::exception&) {
    fail<IoError>("a cached index of tar files is damaged; run `headrace cache clear`");
  }
}

}  // namespace headrace::formats
