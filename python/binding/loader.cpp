#include "headrace/loader.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <utility>

#include "bindings.h"
#include "column_allocator.h"
#include "long_call.h"
#include "options.h"
#include "typed_batch.h"

namespace headrace::python {
namespace {

/// A loader's finished tasks, as (stage, epoch, seconds).
struct StageLog {
  std::mutex mutex;
  std::vector<std::tuple<int, int64_t, double>> events;
};

void bind_loader_options(nb::module_& module) {
  nb::class_<StageLog>(module, "StageLog").def("take", [](StageLog& self) {
    const std::scoped_lock lock(self.mutex);
    return std::exchange(self.events, {});
  });
  nb::enum_<OnError>(module, "OnError")
      .value("raise", OnError::kRaise)
      .value("skip", OnError::kSkip);
  nb::enum_<Uneven>(module, "Uneven").value("keep", Uneven::kKeep).value("pad", Uneven::kPad);
  bind_option_struct<LoaderOptions>(
      module, "LoaderOptions", {{"memory_bytes", "memory"}, {.field = "scratch", .is_path = true}})
      .def("add_ramp_stage", [](LoaderOptions& self, int64_t position,
                                int64_t rows) { self.ramp.push_back({position, rows}); })
      .def("log_stages", [](LoaderOptions& self) {
        const auto log = std::make_shared<StageLog>();
        self.observer = [log](const StageEvent& event) {
          const std::scoped_lock lock(log->mutex);
          log->events.emplace_back(static_cast<int>(event.stage), event.epoch, event.seconds);
        };
        return log;
      });
}

nb::dict figures_of(const LoaderStats& stats) {
  nb::dict figures;
  figures["batches"] = stats.batches;
  figures["rows"] = stats.rows;
  figures["wait_seconds"] = stats.wait_seconds;
  figures["startup_seconds"] = stats.startup_seconds;
  constexpr std::array<const char*, kStages> kNames = {
      "read_seconds", "scatter_seconds", "place_seconds", "gather_seconds", "transform_seconds"};
  for (size_t i = 0; i < kNames.size(); ++i) figures[kNames[i]] = stats.stage_seconds[i];
  figures["rows_read"] = stats.rows_read;
  figures["skipped_ids"] = stats.skipped_ids;
  figures["strategy"] = stats.strategy;
  figures["threads"] = stats.threads;
  figures["prefetch"] = stats.prefetch;
  figures["memory_bytes"] = stats.memory_bytes;
  figures["scratch_bytes"] = stats.scratch_bytes;
  figures["time"] = to_python(stats.time);
  figures["advice"] = stats.advice;
  figures["summary"] =
      describe(stats.time) + (stats.advice.empty() ? "" : ". Here " + stats.advice);
  return figures;
}

}  // namespace

nb::dict to_python(const TimeUse& time) {
  nb::dict seconds;
  for (const auto& [name, part] : kTimeParts) seconds[name] = time.*part;
  return seconds;
}

void bind_loader(nb::module_& module) {
  bind_loader_options(module);
  nb::class_<Loader::Pass>(module, "Pass")
      .def("next",
           [](Loader::Pass& self) -> OptionalBatch {
             return to_python(long_call([&] { return self.next(); }));
           })
      .def("next_tensors", [](Loader::Pass& self, nb::handle from_dlpack) -> OptionalBatch {
        return to_tensors(long_call([&] { return self.next(); }), from_dlpack);
      });
  // Calls that may wait for another thread's `next` let go of the GIL, which that one needs.
  nb::class_<Loader>(module, "Loader", nb::is_weak_referenceable())
      .def(nb::init<Dataset, LoaderOptions>())
      .def("new_pass", &Loader::pass)
      // A peek leaves warnings to the thread that takes the batch.
      .def("peek",
           [](Loader& self) -> OptionalBatch {
             return to_python(quiet_call([&] { return self.peek(); }));
           })
      .def("dataset", [](const Loader& self) { return long_call([&] { return self.dataset(); }); })
      .def("keep_rows", [](Loader& self) { run_without_gil([&] { self.keep_rows(); }); })
      .def("set_allocator",
           [](Loader& self, const nb::callable& allocate) {
             const ColumnAllocator allocator = to_allocator(allocate);
             run_without_gil([&] { self.set_allocator(allocator); });
           })
      .def("defer_normalization",
           [](Loader& self) {
             nb::dict deferred;
             for (const auto& [name, values] :
                  long_call([&] { return self.defer_normalization(); })) {
               deferred[to_text(name)] = nb::make_tuple(values.offset, values.scale);
             }
             return deferred;
           })
      .def("size", &Loader::size)
      .def("rank", &Loader::rank)
      .def("world_size", &Loader::world_size)
      .def("ranks_per_slice", &Loader::ranks_per_slice)
      .def("global_batch_size", &Loader::global_batch_size)
      .def("set_global_batch_size",
           [](Loader& self, int64_t rows) {
             run_without_gil([&] { self.set_global_batch_size(rows); });
           })
      .def("suggest_placement", &Loader::suggest_placement)
      .def("move_to_rank", &Loader::move_to_rank)
      .def("epoch", [](const Loader& self) { return self.state().epoch; })
      .def("set_epoch",
           [](Loader& self, int64_t epoch) { run_without_gil([&] { self.set_epoch(epoch); }); })
      .def("next_start", [](const Loader& self) { return self.next_start().to_json(); })
      .def("state", [](const Loader& self) { return self.state().to_json(); })
      .def("restore",
           [](Loader& self, const std::string& json) {
             run_without_gil([&] { self.restore(Cursor::from_json(json)); });
           })
      .def("stats", [](const Loader& self) { return figures_of(self.stats()); })
      .def("close", [](Loader& self) {
        run_without_gil([&] { self.close(); });
        release_dropped_columns();
      });
}

}  // namespace headrace::python
