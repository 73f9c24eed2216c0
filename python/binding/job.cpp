#include "headrace/job.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "bindings.h"
#include "job.h"
#include "long_call.h"

namespace headrace::python {
namespace {

void bind_options(nb::module_& module) {
  nb::enum_<Mode>(module, "Mode").value("min", Mode::kMin).value("max", Mode::kMax);
  nb::enum_<Backend>(module, "Backend")
      .value("auto", Backend::kAuto)
      .value("shared_memory", Backend::kSharedMemory)
      .value("gloo", Backend::kGloo)
      .value("nccl", Backend::kNccl);
  nb::enum_<PlacementStrategy>(module, "Packing")
      .value("pack", PlacementStrategy::kPack)
      .value("spread", PlacementStrategy::kSpread);
  nb::class_<FitOptions>(module, "FitOptions")
      .def(nb::init<>())
      .def_rw("min_workers", &FitOptions::min_workers)
      .def_rw("max_workers", &FitOptions::max_workers)
      .def_rw("capacity", &FitOptions::capacity)
      .def_rw("cpus_per_worker", &FitOptions::cpus_per_worker)
      .def_rw("use_gpu", &FitOptions::use_gpu)
      .def_rw("gpus", &FitOptions::gpus)
      .def_rw("backend", &FitOptions::backend)
      .def_rw("max_failures", &FitOptions::max_failures)
      .def_rw("heartbeat_timeout", &FitOptions::heartbeat_timeout_seconds)
      .def_rw("progress_timeout", &FitOptions::progress_timeout_seconds)
      .def_rw("grace_period", &FitOptions::grace_seconds)
      .def_rw("checkpoint_interval", &FitOptions::checkpoint_seconds)
      .def_rw("keep_last", &FitOptions::keep_last)
      .def_rw("keep_best", &FitOptions::keep_best)
      .def_rw("metric", &FitOptions::metric)
      .def_rw("mode", &FitOptions::mode)
      .def_rw("private_files", &FitOptions::private_files)
      .def_rw("tell_reports", &FitOptions::tell_reports)
      .def_rw("terminal", &FitOptions::terminal)
      .def_rw("placement", &FitOptions::placement)
      .def("set_storage", [](FitOptions& self, const nb::bytes& path,
                             const std::vector<std::pair<std::string, std::string>>& settings) {
        self.storage = from_bytes(path);
        self.storage_options = StorageOptions::parse(settings);
      });
}

}  // namespace

nb::dict to_python(const JobStatus& status) {
  nb::list recoveries;
  for (const Recovery& recovery : status.recoveries) {
    nb::dict entry;
    entry["planned"] = recovery.planned;
    entry["seconds"] = recovery.seconds;
    entry["world_size"] = recovery.world_size;
    recoveries.append(entry);
  }
  nb::dict dict;
  dict["state"] = status.state;
  dict["world_size"] = status.pids.size();
  dict["capacity"] = status.capacity;
  dict["pids"] = status.pids;
  dict["nodes"] = status.nodes;
  dict["epoch"] = status.epoch;
  dict["steps"] = status.steps;
  dict["rows"] = status.rows;
  dict["failures"] = status.failures;
  dict["recoveries"] = recoveries;
  dict["metrics"] = to_python(status.metrics);
  dict["time"] = to_python(status.time);
  dict["advice"] = to_text(status.advice);
  return dict;
}

nb::dict to_python(const FitResult& result) {
  nb::list history;
  for (const Metrics& metrics : result.history) history.append(to_python(metrics));
  nb::dict dict;
  dict["value"] = optional_bytes(result.value);
  dict["history"] = history;
  dict["checkpoint"] = optional_bytes(result.checkpoint);
  dict["best_checkpoint"] = optional_bytes(result.best_checkpoint);
  dict["storage"] = to_bytes(result.storage);
  dict["status"] = to_python(result.status);
  return dict;
}

nb::list to_python(const std::vector<Notice>& notices) {
  constexpr std::array<const char*, 4> kKinds = {"stdout", "stderr", "warning", "report"};
  nb::list list;
  for (const Notice& notice : notices) {
    const nb::object content =
        notice.kind == Notice::Kind::kReport
            ? nb::object(nb::make_tuple(notice.trial, to_python(notice.metrics)))
            : nb::object(to_text(notice.text));
    list.append(nb::make_tuple(kKinds.at(static_cast<size_t>(notice.kind)), content));
  }
  return list;
}

void bind_job(nb::module_& module) {
  bind_options(module);
  nb::class_<ForkServer>(module, "ForkServer")
      .def("__init__", [](ForkServer* self, const std::vector<nb::bytes>& command) {
        std::vector<std::string> words;
        words.reserve(command.size());
        for (const nb::bytes& word : command) words.push_back(from_bytes(word));
        new (self) ForkServer(std::move(words));
      });
  nb::class_<Job>(module, "Job")
      .def("__init__",
           [](Job* self, const ForkServer& server, const nb::bytes& program,
              const FitOptions& options) {
             std::string bytes = from_bytes(program);
             run_without_gil([&] { new (self) Job(server, std::move(bytes), options); });
           })
      .def("__init__",
           [](Job* self, const Cluster& cluster, const nb::bytes& program) {
             std::string bytes = from_bytes(program);
             run_without_gil([&] { new (self) Job(cluster, std::move(bytes)); });
           })
      .def("set_capacity", &Job::set_capacity)
      .def("kill_worker", &Job::kill_worker)
      .def("stop", &Job::stop)
      .def("status", [](const Job& self) { return to_python(self.status()); })
      .def("take_notices",
           [](Job& self) { return to_python(quiet_call([&] { return self.take_notices(); })); })
      .def(
          "wait",
          [](Job& self, std::optional<double> seconds) -> nb::object {
            const auto result = long_call([&] { return self.wait(seconds); });
            return result ? nb::object(to_python(*result)) : nb::none();
          },
          nb::arg().none());
}

}  // namespace headrace::python
