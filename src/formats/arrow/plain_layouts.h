#pragma once

#include <memory>

namespace arrow {
class Field;
}

namespace headrace::formats {

/// Returns `field` with the same values in the layouts that Parquet's writer takes at any depth:
/// views become large strings, large binaries and lists.
std::shared_ptr<arrow::Field> with_plain_layouts(const std::shared_ptr<arrow::Field>& field);

/// Returns a field of nulls that the Parquet reader lists as unsupported, with the type of `field`.
std::shared_ptr<arrow::Field> unsupported_placeholder(const arrow::Field& field);

}  // namespace headrace::formats
