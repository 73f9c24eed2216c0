#include "headrace/job.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <map>

#include "bindings.h"
#include "headrace/adapter/calling_thread.h"
#include "job.h"
#include "long_call.h"
#include "options.h"

namespace headrace::python {
namespace {

void bind_options(nb::module_& module) {
  nb::enum_<Mode>(module, "Mode").value("min", Mode::kMin).value("max", Mode::kMax);
  nb::enum_<Backend>(module, "Backend")
      .value("auto", Backend::kAuto)
      .value("shared_memory", Backend::kSharedMemory)
      .value("gloo", Backend::kGloo)
      .value("nccl", Backend::kNccl);
  nb::enum_<PlacementStrategy>(module, "PlacementStrategy")
      .value("pack", PlacementStrategy::kPack)
      .value("spread", PlacementStrategy::kSpread);
  bind_option_struct<FitOptions>(module, "FitOptions",
                                 {{"heartbeat_timeout_seconds", "heartbeat_timeout"},
                                  {"progress_timeout_seconds", "progress_timeout"},
                                  {"grace_seconds", "grace_period"},
                                  {"checkpoint_seconds", "checkpoint_interval"},
                                  {.field = "storage", .is_path = true}})
      .def("set_config", [](FitOptions& self,
                            const nb::dict& config) { self.program.config = to_metrics(config); })
      .def(
          "set_metric_hints",
          [](FitOptions& self, std::optional<std::vector<std::string>> names, bool spelled) {
            self.program.metric_names = std::move(names);
            self.program.spells_metric = spelled;
          },
          nb::arg().none(), nb::arg());
  module.def("without_secrets",
             [](const nb::dict& config) { return to_python(without_secrets(to_metrics(config))); });
}

}  // namespace

nb::list to_python(const std::vector<std::shared_ptr<const Metrics>>& configs) {
  std::map<const Metrics*, nb::object> converted = {{nullptr, nb::none()}};
  nb::list list;
  for (const auto& config : configs) {
    if (!converted.contains(config.get())) converted[config.get()] = to_python(*config);
    list.append(converted[config.get()]);
  }
  return list;
}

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
  dict["run_id"] = status.run_id.empty() ? nb::none() : nb::object(to_text(status.run_id));
  dict["state"] = to_text(status.state);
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
  dict["configs"] = to_python(result.configs);
  dict["config"] = result.config ? nb::object(to_python(*result.config)) : nb::none();
  dict["checkpoint"] = optional_bytes(result.checkpoint);
  dict["best_checkpoint"] = optional_bytes(result.best_checkpoint);
  dict["storage"] = to_bytes(result.storage);
  dict["status"] = to_python(result.status);
  return dict;
}

nb::list to_python(const std::vector<Notice>& notices) {
  constexpr std::array<const char*, 5> kKinds = {"stdout", "stderr", "warning", "report", "start"};
  nb::list list;
  for (const Notice& notice : notices) {
    nb::object content = to_text(notice.text);
    if (notice.kind == Notice::Kind::kStart) content = nb::make_tuple(notice.trial, content);
    if (notice.kind == Notice::Kind::kReport)
      content = nb::make_tuple(notice.trial, to_python(notice.metrics));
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
      .def("__init__",
           [](Job* self, CallingThread& thread, const FitOptions& options) {
             run_without_gil([&] { new (self) Job(thread, "", options); });
           })
      .def("set_capacity", &Job::set_capacity)
      .def("kill_worker", &Job::kill_worker)
      .def("stop", &Job::stop)
      .def("status", [](const Job& self) { return to_python(self.status()); })
      .def("confirm_report", [](Job& self) { run_without_gil([&] { self.confirm_report(); }); })
      .def("take_notices",
           [](Job& self) { return to_python(quiet_call([&] { return self.take_notices(); })); })
      .def(
          "wait",
          [](Job& self, std::optional<double> seconds) -> std::optional<nb::dict> {
            const auto result = long_call([&] { return self.wait(seconds); });
            return result ? std::optional(to_python(*result)) : std::nullopt;
          },
          nb::arg().none());
}

}  // namespace headrace::python
