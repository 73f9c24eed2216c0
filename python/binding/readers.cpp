#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "headrace/dataset.h"
#include "long_call.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

using Names = std::vector<std::string>;
using Settings = std::vector<std::pair<std::string, std::string>>;
using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Paths and class names cross as bytes, since they need not be UTF-8.

Names to_names(const std::vector<nb::bytes>& list) {
  Names names;
  names.reserve(list.size());
  for (const nb::bytes& bytes : list) names.push_back(from_bytes(bytes));
  return names;
}

Filters to_filters(nb::handle alternatives) {
  Filters filters;
  for (const nb::handle conditions : alternatives) {
    std::vector<Condition>& all = filters.emplace_back();
    for (const nb::handle parts : conditions) {
      all.push_back(
          {nb::cast<std::string>(parts[0]), nb::cast<std::string>(parts[1]), to_values(parts[2])});
    }
  }
  return filters;
}

void bind_memory(nb::module_& module) {
  module.def("from_arrow", [](const nb::capsule& capsule) {
    auto* const stream = static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
    return long_call([&] { return from_arrow(stream); });
  });
  module.def("from_arrays", [](nb::handle fields, const std::vector<Bytes>& arrays) {
    std::vector<Buffer> values;
    for (const Bytes& array : arrays) {
      auto* const data =
          reinterpret_cast<std::byte*>(const_cast<uint8_t*>(array.data()));  // Only read.
      values.emplace_back(std::shared_ptr<std::byte>(std::make_shared<Bytes>(array), data),
                          array.size());
    }
    return from_arrays(to_schema(fields), values);
  });
}

}  // namespace

void bind_readers(nb::module_& module) {
  module.def(
      "read_parquet",
      [](const std::vector<nb::bytes>& paths, const std::optional<Names>& columns,
         const Settings& storage, nb::handle filters, bool union_by_name) {
        const ParquetOptions options{columns, StorageOptions::parse(storage), to_filters(filters),
                                     union_by_name};
        return long_call([&, names = to_names(paths)] { return read_parquet(names, options); });
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def(
      "read_mds",
      [](const std::vector<nb::bytes>& paths, const std::optional<Names>& columns,
         const Settings& storage, const std::optional<std::string>& hash) {
        const MdsOptions options{columns, StorageOptions::parse(storage), hash};
        return long_call([&, names = to_names(paths)] { return read_mds(names, options); });
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
  module.def(
      "read_webdataset",
      [](const std::vector<nb::bytes>& paths, const std::optional<Names>& columns,
         const Settings& storage) {
        const WebDatasetOptions options{columns, StorageOptions::parse(storage)};
        return long_call([&, names = to_names(paths)] { return read_webdataset(names, options); });
      },
      nb::arg(), nb::arg().none(), nb::arg());
  module.def("read_images", [](const nb::bytes& root, const std::vector<nb::bytes>& classes,
                               const Settings& storage) {
    const ImageFolderOptions options{to_names(classes), StorageOptions::parse(storage)};
    return long_call([&, path = from_bytes(root)] { return read_images(path, options); });
  });
  module.def(
      "read_idx",
      [](const nb::bytes& images, const std::optional<nb::bytes>& labels, const Settings& storage) {
        IdxOptions options{.storage = StorageOptions::parse(storage)};
        if (labels) options.labels = from_bytes(*labels);
        return long_call([&, path = from_bytes(images)] { return read_idx(path, options); });
      },
      nb::arg(), nb::arg().none(), nb::arg());
  bind_memory(module);
  module.def("close_s3", &close_s3, nb::call_guard<nb::gil_scoped_release>());
  module.def("s3_is_inherited", &s3_is_inherited);
  module.def("deserialize", [](const nb::bytes& bytes) {
    return long_call([plan = from_bytes(bytes)] { return Dataset::deserialize(plan); });
  });
}

}  // namespace headrace::python
