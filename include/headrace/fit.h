#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "headrace/adapter/program.h"
#include "headrace/batch_stream.h"
#include "headrace/loops.h"
#include "headrace/search.h"

namespace headrace {

using Loaders = std::map<std::string, Loader>;

/// What each worker of a C++ program does.
struct Training {
  /// Called once in each worker, with the config. It may be empty.
  std::function<Loaders(const Metrics&)> data;

  /// Called once for each attempt, that is, for each group that the worker joins. The bytes that
  /// rank 0 returns are the run's value.
  std::function<std::string(Context&, const Metrics&)> train;
};

/// Runs one `Training`, any number of times.
class Trainer {
 public:
  /// Construct it first in `main`. It starts this program again as a fork server, and in that copy
  /// the constructor never returns.
  Trainer(int argc, char** argv, const Training& training) : server_(serve(argc, argv, training)) {}

  /// Starts a run and returns at once. The caller must keep calling `Job::take_notices`.
  [[nodiscard]] std::unique_ptr<Job> start(const Metrics& config, const FitOptions& options) const {
    FitOptions described = options;
    described.program.config = config;
    return std::make_unique<Job>(server_, pack({config}), described);
  }

  /// Prints the workers' output. Throws TrainingError.
  [[nodiscard]] FitResult fit(const Metrics& config, const FitOptions& options) const {
    return finish(*start(config, options));
  }

  static FitResult finish(Job& job) {
    for (auto notices = job.take_notices(); !notices.empty(); notices = job.take_notices()) {
      for (const Notice& notice : notices) print(notice);
    }
    return job.wait().value();
  }

  /// Each trial's config is `config` with the space's values added.
  [[nodiscard]] SearchResult tune(const Metrics& config, const SearchOptions& options) const {
    const auto program_for = [&](const Trial& trial) {
      Assignment assignment{trial.config, trial.index};
      assignment.config.insert(config.begin(), config.end());
      return pack(assignment);
    };
    SearchOptions described = options;
    described.fit.program.config = config;
    return run_search(server_, program_for, described, print);
  }

 private:
  static ForkServer serve(int argc, char** argv, const Training& training) {
    Metrics config;
    std::map<std::string, std::shared_ptr<BatchStream>> streams;
    int64_t ranks_per_slice = 1;
    const auto prepare = [&](const std::string& program, std::optional<int64_t> /*gpu*/) {
      const Assignment assignment = unpack_assignment(program);
      config = assignment.config;
      streams.clear();
      ranks_per_slice = 1;
      for (auto& [name, loader] : training.data ? training.data(config) : Loaders{}) {
        if (assignment.trial) loader.keep_rows();
        ranks_per_slice = std::max(ranks_per_slice, loader.ranks_per_slice());
        streams[name] = batches_of(loader);
      }
    };
    const auto enter = [&](const std::shared_ptr<Context>& context) {
      for (const auto& [name, stream] : streams) context->use(name, stream);
      return training.train(*context, config);
    };
    return fork_server_of_this_program(argc, argv,
                                       {.prepare = prepare,
                                        .enter = enter,
                                        .leave = [] {},
                                        .ranks_per_slice = [&] { return ranks_per_slice; }});
  }

  ForkServer server_;
};

}  // namespace headrace
