#include "headrace/adapter/predict.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings.h"
#include "job.h"
#include "long_call.h"

namespace headrace::python {
namespace {

/// Lets Python end the object at a known time, though a traceback may still refer to it.
template <typename T>
class Closable {
 public:
  template <typename... Arguments>
  static void make(Closable* self, Arguments&... arguments) {
    std::unique_ptr<T> made = long_call([&] { return std::make_unique<T>(arguments...); });
    (new (self) Closable)->held_ = std::move(made);
  }

  [[nodiscard]] T& get() const {
    if (!held_) throw StateError("the prediction has ended");
    return *held_;
  }

  void close() {
    run_quietly([this] { held_.reset(); });
  }

 private:
  std::unique_ptr<T> held_;
};

using PredictionHandle = Closable<Prediction>;
using PredictWorkerHandle = Closable<PredictWorker>;

Prediction::Tell telling(nb::handle show) {
  return [show](const Notice& notice) {
    with_gil([&] { show(*nb::tuple(to_python(std::vector{notice})[0])); });
  };
}

void bind_prediction(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<PredictionHandle>(module, "Prediction")
      .def(
          "__init__",
          [](PredictionHandle* self, const Dataset& dataset, const nb::bytes& folder,
             const std::vector<std::pair<std::string, std::string>>& storage_options,
             const std::string& id_column, const std::string& function, const std::string& config,
             int64_t max_errors, const nb::callable& describe_map) {
            const auto describe = [&](std::string_view payload) {
              std::string text;
              with_gil([&] { text = nb::cast<std::string>(describe_map(to_bytes(payload))); });
              return text;
            };
            const PredictOptions options{.folder = from_bytes(folder),
                                         .storage_options = StorageOptions::parse(storage_options),
                                         .id_column = id_column,
                                         .function = function,
                                         .config = config,
                                         .max_errors = max_errors,
                                         .describe_map = describe};
            PredictionHandle::make(self, dataset, options);
          },
          "dataset"_a, "folder"_a, "storage_options"_a, "id_column"_a, "function"_a, "config"_a,
          "max_errors"_a, "describe_map"_a)
      .def_static("check", &Prediction::check)
      .def("declare_inputs", [](PredictionHandle& self,
                                const ModelInputs& inputs) { self.get().declare_inputs(inputs); })
      .def("kept_rows", [](const PredictionHandle& self) { return self.get().kept_rows(); })
      .def("needs_workers", [](const PredictionHandle& self) { return self.get().needs_workers(); })
      .def("run_here",
           [](PredictionHandle& self, const ForkServer& server, const nb::bytes& program,
              const FitOptions& options, const nb::callable& show) {
             const std::string bytes = from_bytes(program);
             run_without_gil([&] { self.get().run(server, bytes, options, telling(show)); });
           })
      .def("run_on",
           [](PredictionHandle& self, const Cluster& cluster, const nb::bytes& program,
              const nb::callable& show) {
             const std::string bytes = from_bytes(program);
             run_without_gil([&] { self.get().run(cluster, bytes, telling(show)); });
           })
      .def("finish",
           [](PredictionHandle& self) {
             const PredictResult result = long_call([&] { return self.get().finish(); });
             nb::dict dict;
             dict["folder"] = to_bytes(result.folder);
             dict["rows"] = result.rows;
             dict["new_rows"] = result.new_rows;
             dict["skipped_rows"] = result.skipped_rows;
             dict["failures"] = result.failures;
             dict["renumbered"] = result.renumbered;
             return dict;
           })
      .def("close", &PredictionHandle::close);
}

void bind_predict_worker(nb::module_& module) {
  nb::class_<PredictWorkerHandle>(module, "PredictWorker")
      .def("__init__",
           [](PredictWorkerHandle* self, const Dataset& dataset,
              const std::shared_ptr<Context>& context) {
             PredictWorkerHandle::make(self, dataset, context);
           })
      .def("__init__",
           [](PredictWorkerHandle* self, const Dataset& dataset, PredictionHandle& prediction) {
             PredictWorkerHandle::make(self, dataset, prediction.get());
           })
      .def("rank", [](const PredictWorkerHandle& self) { return self.get().rank(); })
      .def(
          "declare_weights",
          [](PredictWorkerHandle& self, const std::string& weights, const ModelInputs& inputs) {
            run_without_gil([&] { self.get().declare_weights(weights, inputs); });
          },
          nb::arg("weights"), nb::arg("inputs") = nb::dict())
      .def("next_task",
           [](PredictWorkerHandle& self) -> std::optional<std::pair<int64_t, Dataset>> {
             const auto task = long_call([&] { return self.get().next_task(); });
             if (!task) return std::nullopt;
             return std::pair(task->first_id, task->rows);
           })
      .def("write",
           [](PredictWorkerHandle& self, const nb::capsule& schema, const nb::capsule& batch) {
             auto* const type = static_cast<ArrowSchema*>(schema.data("arrow_schema"));
             auto* const rows = static_cast<ArrowArray*>(batch.data("arrow_array"));
             return long_call([&] { return self.get().write(type, rows); });
           })
      .def("knows_columns",
           [](const PredictWorkerHandle& self) { return self.get().knows_columns(); })
      .def("commit",
           [](PredictWorkerHandle& self) { run_without_gil([&] { self.get().commit(); }); })
      .def("close", &PredictWorkerHandle::close);
}

}  // namespace

void bind_predict(nb::module_& module) {
  bind_prediction(module);
  bind_predict_worker(module);
  module.def("with_null_columns", &with_null_columns);
  nb::class_<DeclaredColumn>(module, "DeclaredColumn")
      .def_ro("name", &DeclaredColumn::name)
      .def_ro("types", &DeclaredColumn::types)
      .def_ro("mapped", &DeclaredColumn::mapped)
      .def_ro("filled", &DeclaredColumn::filled);
  module.def("declared_columns", &declared_columns);
}

}  // namespace headrace::python
