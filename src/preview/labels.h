#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataset/node.h"

namespace headrace::preview {

struct Label {
  std::string text;    ///< The name of its class if that is known, and else its value.
  int64_t number = 0;  ///< Decides its colour. For text it is a hash.
  bool named = false;  ///< Whether `text` is the name of class `number`.
};

Label label_for_class(const dataset::Node& node, int64_t number);

/// Returns the one number or text in the first row of a column, or each item of its list.
std::vector<Label> read_labels(const dataset::Node& node, const Column& column);

}  // namespace headrace::preview
