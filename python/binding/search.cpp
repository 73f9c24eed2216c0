#include "headrace/search.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "gil.h"
#include "headrace/load.h"
#include "job.h"
#include "long_call.h"

namespace headrace::python {
namespace {

nb::dict describe(const Trial& trial) {
  nb::list history;
  for (const Metrics& metrics : trial.history) history.append(to_python(metrics));
  nb::list inheritances;
  for (const auto& [reports, donor, before] : trial.inheritances) {
    const Metrics& settings = trial.configs_before.at(inheritances.size());
    inheritances.append(nb::make_tuple(reports, donor, before, to_python(settings)));
  }
  Metrics earlier_values;
  std::vector<std::string> later_keys;
  for (const auto& [key, value] : trial.earlier_config) {
    if (value) earlier_values[key] = *value;
    if (!value) later_keys.push_back(key);
  }
  nb::dict dict;
  dict["earlier_values"] = to_python(earlier_values);
  dict["later_keys"] = later_keys;
  dict["configs"] = to_python(trial.configs);
  dict["index"] = trial.index;
  dict["state"] = to_text(outcome_of(trial.state));
  dict["run_id"] = to_text(trial.run_id);
  dict["recorded_config"] = to_python(trial.recorded_config ? *trial.recorded_config : Metrics());
  dict["point"] = trial.point;
  dict["settings"] = to_python(trial.config);
  dict["inheritances"] = inheritances;
  dict["history"] = history;
  dict["score"] = trial.score;
  dict["value"] = optional_bytes(trial.value);
  dict["checkpoint"] = optional_bytes(trial.checkpoint);
  dict["best_checkpoint"] = optional_bytes(trial.best_checkpoint);
  dict["error"] = to_text(trial.error);
  dict["seconds"] = trial.seconds;
  return dict;
}

nb::dict describe(const SearchResult& result) {
  nb::list trials;
  for (const Trial& trial : result.trials) trials.append(describe(trial));
  nb::dict dict;
  dict["trials"] = trials;
  dict["best"] = result.best;
  dict["storage"] = to_bytes(result.storage);
  dict["metric"] = to_text(result.metric);
  return dict;
}

/// Only a search's result has "trials".
nb::dict load_result(const nb::bytes& folder,
                     const std::vector<std::pair<std::string, std::string>>& settings) {
  const auto result =
      long_call([path = from_bytes(folder), storage = StorageOptions::parse(settings)] {
        return load(path, storage);
      });
  const auto* const run = std::get_if<FitResult>(&result);
  return run != nullptr ? to_python(*run) : describe(std::get<SearchResult>(result));
}

class PythonSampler : public Sampler {
 public:
  explicit PythonSampler(nb::object sampler) : sampler_(std::move(sampler)) {}

  Point suggest(const Space& /*space*/, int64_t trial, uint64_t /*seed*/) override {
    const Gil gil;
    return nb::cast<Point>(sampler_.attr("suggest")(trial));
  }

  void observe(const Trial& trial) override {
    const Gil gil;
    const bool failed = trial.state == Trial::State::kFailed;
    sampler_.attr("observe")(trial.index, trial.point, failed ? std::nullopt : trial.score);
  }

  void recall(const Trial& trial) override {
    const Gil gil;
    sampler_.attr("recall")(trial.index, trial.point);
  }

  bool exhausted(int64_t trial) override {
    const Gil gil;
    return nb::cast<bool>(sampler_.attr("exhausted")(trial));
  }

  [[nodiscard]] std::string describe() const override {
    const Gil gil;
    return nb::cast<std::string>(sampler_.attr("name"));
  }

 private:
  nb::object sampler_;
};

struct SamplerHandle {
  std::shared_ptr<Sampler> sampler;
};

struct SchedulerHandle {
  std::shared_ptr<const Scheduler> scheduler;
};

std::vector<Metric> to_options(const nb::list& values) {
  std::vector<Metric> options;
  for (const nb::handle value : values) options.push_back(to_metric(value));
  return options;
}

void bind_parts(nb::module_& module) {
  const nb::class_<Domain> domain(module, "Domain");
  module.def("uniform", &uniform).def("loguniform", &loguniform).def("randint", &randint);
  module.def("choice", [](const nb::list& values) { return choice(to_options(values)); });
  module.def("grid", [](const nb::list& values) { return grid(to_options(values)); });

  const nb::class_<SamplerHandle> sampler(module, "Sampler");
  module.def("random_sampler", [] { return SamplerHandle{random_sampler()}; });
  module.def("quasi_random_sampler", [] { return SamplerHandle{quasi_random_sampler()}; });
  module.def("python_sampler", [](const nb::object& adapter) {
    return SamplerHandle{std::make_shared<PythonSampler>(adapter)};
  });

  const nb::class_<SchedulerHandle> scheduler(module, "Scheduler");
  module.def(
      "asha",
      [](int64_t min_reports, int64_t factor, std::optional<int64_t> max_reports) {
        return SchedulerHandle{asha({min_reports, factor, max_reports})};
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("median_stopping", [](int64_t reports, int64_t trials) {
    return SchedulerHandle{median_stopping({reports, trials})};
  });
  module.def(
      "population_based",
      [](int64_t interval, double fraction, double resample,
         const std::optional<std::vector<std::string>>& vary) {
        return SchedulerHandle{population_based({interval, fraction, resample, vary})};
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

template <typename Place>
nb::dict search(const Place& place, const nb::callable& pack, const SearchOptions& options,
                const nb::callable& show) {
  const auto program_for = [&](const Trial& trial) {
    const Gil gil;
    return from_bytes(nb::cast<nb::bytes>(pack(trial.point, trial.index)));
  };
  const auto show_notice = [&](const Notice& notice) {
    const Gil gil;
    show(*to_python(std::vector{notice})[0]);
  };
  return describe(long_call([&] { return run_search(place, program_for, options, show_notice); }));
}

}  // namespace

void bind_search(nb::module_& module) {
  bind_parts(module);
  nb::class_<SearchOptions>(module, "SearchOptions")
      .def(nb::init<>())
      .def_rw("trials", &SearchOptions::trials)
      .def_rw("seed", &SearchOptions::seed)
      .def_rw("max_concurrent", &SearchOptions::max_concurrent)
      .def_rw("reuse_workers", &SearchOptions::reuse_workers)
      .def_rw("retry_failed", &SearchOptions::retry_failed)
      .def_rw("time_budget", &SearchOptions::time_budget_seconds)
      .def_rw("fit", &SearchOptions::fit)
      .def_rw("terminal_columns", &SearchOptions::terminal_columns)
      .def("add_dimension", [](SearchOptions& self, const std::string& name,
                               const Domain& domain) { self.space.push_back({name, domain}); })
      .def("set_data",
           [](SearchOptions& self, const nb::dict& data) { self.data = to_metrics(data); })
      .def("set_sampler",
           [](SearchOptions& self, const SamplerHandle& it) { self.sampler = it.sampler; })
      .def("set_scheduler",
           [](SearchOptions& self, const SchedulerHandle& it) { self.scheduler = it.scheduler; });
  module.def("run_search", &search<ForkServer>);
  module.def("run_search", &search<Cluster>);
  module.def("load", &load_result);
}

}  // namespace headrace::python
