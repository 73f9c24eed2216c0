#include "headrace/map.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "headrace/dataset.h"
#include "headrace/error.h"
#include "long_call.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// An array column is its bytes, and a ragged one a list with each cell's.
void fill(nb::handle made, Column& out) {
  if (!nb::isinstance<nb::list>(made)) {
    const auto bytes = nb::cast<Bytes>(made);
    if (std::cmp_not_equal(bytes.size(), out.values.size()))
      throw Error("a mapped column has the wrong size");
    std::copy_n(bytes.data(), bytes.size(), out.values.as<uint8_t>().begin());
    return;
  }
  for (const nb::handle cell : made) {
    const auto copy = std::make_shared<std::string>(from_bytes(nb::cast<nb::bytes>(cell)));
    const std::shared_ptr<std::byte> data(copy, reinterpret_cast<std::byte*>(copy->data()));
    out.cells.emplace_back(out.owners.emplace_back(data, copy->size()).as<std::byte>());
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
  const BatchFunction call = [&](const Batch& rows, std::span<const uint64_t> seeds,
                                 std::span<Column> out) {
    call_python([&] {
      const nb::object made = function(to_python(rows), std::vector(seeds.begin(), seeds.end()));
      for (size_t i = 0; i < out.size(); ++i) fill(made[0][i], out[i]);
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

}  // namespace

void bind_map(nb::module_& module) {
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
        return dataset.map_in_processes(program, {to_schema(fields), random, version});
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
}

}  // namespace headrace::python
