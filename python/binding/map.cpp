#include "headrace/map.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "arrays.h"
#include "headrace/adapter/tokenize.h"
#include "headrace/dataset.h"
#include "headrace/error.h"
#include "long_call.h"
#include "nested.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

/// An array column is its bytes, and a ragged one is a list with each cell's, or a pair of all
/// bytes and their int64 offsets. `out` only points into them, so `made` must outlive it.
void view(nb::handle made, Column& out) {
  if (nb::isinstance<nb::tuple>(made)) {
    const auto bytes = nb::cast<ArrayBytes>(made[0], /*convert=*/false);
    const auto offsets = nb::cast<nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>>(made[1]);
    const auto all = std::as_bytes(std::span(bytes.data(), bytes.size()));
    for (size_t row = 1; row < offsets.size(); ++row) {
      const int64_t begin = offsets(row - 1);
      if (begin < 0 || begin > offsets(row) || offsets(row) > std::ssize(all))
        throw Error("a mapped column has the wrong offsets");
      out.cells.push_back(all.subspan(begin, offsets(row) - begin));
    }
    return;
  }
  if (!nb::isinstance<nb::list>(made)) {
    const auto bytes = nb::cast<ArrayBytes>(made, /*convert=*/false);
    if (std::cmp_not_equal(bytes.size(), out.values.size()))
      throw Error("a mapped column has the wrong size");
    auto* const data =
        reinterpret_cast<std::byte*>(const_cast<uint8_t*>(bytes.data()));  // Only read.
    out.values =
        Buffer(std::shared_ptr<std::byte>(std::shared_ptr<void>(), data), out.values.size());
    return;
  }
  for (const nb::handle cell : made) {
    const auto bytes = nb::cast<nb::bytes>(cell);
    out.cells.emplace_back(static_cast<const std::byte*>(bytes.data()), bytes.size());
  }
}

/// Runs `call` with the GIL. A Python exception becomes ours, with the text that it has.
void call_python(const std::function<void()>& call) {
  with_gil([&] {
    try {
      call();
    } catch (const nb::python_error& error) {
      const nb::object errors = nb::module_::import_("headrace.errors");
      const std::string text = nb::str(exception_of(error)).c_str();
      if (error.matches(errors.attr("DataError"))) throw DataError(text);
      if (error.matches(errors.attr("IoError"))) throw IoError(text);
      throw Error(error.what());
    }
  });
}

/// `load(payload)` gives a function from a batch and its seeds to (columns, failures by row).
void serve(int socket, nb::handle load) {
  nb::object function;
  nb::object made;  // The reply is copied from it after the call has returned.
  const BatchFunction call = [&](const Batch& rows, std::span<const uint64_t> seeds,
                                 std::span<Column> out) {
    call_python([&] {
      made.reset();
      made = function(to_python(rows), std::vector(seeds.begin(), seeds.end()));
      for (size_t i = 0; i < out.size(); ++i) view(made[0][i], out[i]);
      for (const auto [row, reason] : nb::cast<nb::dict>(made[1])) {
        out[0].gaps.push_back(
            {.row = nb::cast<int64_t>(row), .damage = nb::cast<std::string>(reason)});
      }
    });
  };
  run_quietly([&] {
    serve_map(socket, [&](const std::string& payload) {
      call_python([&] { function = load(to_bytes(payload)); });
      return BatchFunction(call);
    });
  });
}

/// Binds what Python needs to settle a map's columns.
void bind_map_columns(nb::module_& module) {
  bind_nested(module);
  module.def("parse_type", [](const std::string& type) { return from_field(parse_type(type)); });
  module.def("fields_of", [](const Dataset& dataset) {
    nb::list fields;
    for (const Field& field : dataset.schema()) fields.append(from_field(field));
    return fields;
  });
  module.def("first_map_inputs", [](const Dataset& dataset, int64_t rows) {
    nb::list batches;
    for (const Batch& batch : long_call([&] { return first_map_inputs(dataset, rows); }))
      batches.append(to_python(batch));
    return batches;
  });
}

/// Each of `columns` is a field's parts, and then its `MapOptions::cell_bytes`.
MapOptions map_options(nb::handle columns, bool random, const std::optional<std::string>& version) {
  MapOptions options{to_schema(columns), random, version};
  for (const nb::handle parts : columns) options.cell_bytes.push_back(nb::cast<int64_t>(parts[6]));
  return options;
}

}  // namespace

void bind_map(nb::module_& module) {
  bind_map_columns(module);
  module.attr("map_socket") = kMapSocket;
  module.def("set_map_command", [](const std::vector<nb::bytes>& command) {
    std::vector<std::string> words(command.size());
    std::ranges::transform(command, words.begin(), from_bytes);
    set_map_command(std::move(words));
  });
  module.def("serve_map", &serve);
  nb::class_<MapProgram>(module, "MapProgram")
      .def(
          "__init__",
          [](MapProgram* self, const nb::bytes& payload, std::optional<int64_t> processes,
             int socket) { new (self) MapProgram{from_bytes(payload), processes, socket}; },
          nb::arg(), nb::arg().none(), nb::arg());
  module.def(
      "map_in_processes",
      [](const Dataset& dataset, nb::handle fields, bool random,
         const std::optional<std::string>& version, const MapProgram& program) {
        return dataset.map_in_processes(program, map_options(fields, random, version));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def(
      "filter_in_processes",
      [](const Dataset& dataset, const std::optional<std::vector<std::string>>& columns,
         const std::optional<std::string>& version, bool skip_bad_rows, const MapProgram& program) {
        return long_call([&] {
          return dataset.filter_in_processes(program, {columns, version, skip_bad_rows});
        });
      },
      nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
  module.def(
      "tokenize",
      [](const Dataset& dataset, const MapProgram& program, const std::string& column,
         const std::string& into, bool labels, const std::optional<std::string>& version) {
        return long_call(
            [&] { return tokenize(dataset, program, {column, into, labels, version}); });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace headrace::python
