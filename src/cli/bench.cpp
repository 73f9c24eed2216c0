#include <memory>
#include <string>

#include "commands.h"
#include "shuffle_bench/run.h"
#include "table_flags.h"
#include "whole_number.h"

namespace headrace::cli {
namespace {

void add_data_flags(CLI::App& command, ShuffleSettings& settings) {
  command.option_defaults()->group("Data");
  command
      .add_option("--data-dir", settings.data_dir,
                  "Local, s3:// or gs://; by default a temporary one")
      ->type_name("FOLDER");
  add_table_flags(command, settings.table);
  command.add_flag("--clear-old-data", settings.clear_old_data, "First remove generated files");
  command.add_flag("--use-old-data", settings.use_old_data, "Read the table that is there");
}

void add_run_flags(CLI::App& command, ShuffleSettings& settings) {
  command.option_defaults()->group("Run");
  add_whole_number(command, "--num-reducers", settings.num_reducers,
                   "Buckets; by default chosen from the table and --memory");
  add_whole_number(command, "--num-trainers", settings.num_trainers, "Consumers, which only count");
  add_whole_number(command, "--num-epochs", settings.num_epochs, "Epochs in a trial");
  add_whole_number(command, "--max-concurrent-epochs", settings.max_concurrent_epochs,
                   "An epoch's shuffle starts only when fewer are unconsumed");
  add_whole_number(command, "--batch-size", settings.batch_size, "Only scales the statistics");
  add_whole_number(command, "--num-trials", settings.num_trials, "Trials")
      ->default_str(std::to_string(ShuffleSettings::kDefaultTrials));
  command
      .add_option_function<double>(
          "--trials-timeout", [&settings](double seconds) { settings.trials_timeout = seconds; },
          "Instead, start trials until this time has passed")
      ->type_name("SECONDS");
  command.add_option("--memory", settings.memory, "For all trainers together")->type_name("SIZE");
  command.add_option("--scratch", settings.scratch, "For the buckets; by default the cache's")
      ->type_name("FOLDER");
  add_whole_number(command, "--seed", settings.table.seed, "Of the table and the shuffles");
}

void add_cluster_flags(CLI::App& command, ShuffleSettings& settings) {
  command.option_defaults()->group("Cluster");
  CLI::Option* cluster = command.add_flag("--cluster", settings.cluster,
                                          "Spread the trainers over an existing Ray cluster");
  command.add_option("--address", settings.address, "Of that cluster; by default Ray finds it")
      ->needs(cluster);
  command.add_option("--storage", settings.storage, "Shared by all nodes; by default --data-dir")
      ->type_name("FOLDER")
      ->needs(cluster);
}

void add_statistics_flags(CLI::App& command, ShuffleSettings& settings) {
  command.option_defaults()->group("Statistics");
  command.add_option("--stats-dir", settings.stats_dir, "For the CSV files")->type_name("FOLDER");
  command
      .add_option("--utilization-sample-period", settings.sample_period_seconds,
                  "Between samples of memory and scratch")
      ->type_name("SECONDS");
  command.add_flag("--no-stats", settings.no_stats, "Write no CSV file");
  command.add_flag("--no-epoch-stats", settings.no_epoch_stats, "Leave out the file of epochs");
  command.add_flag("--no-consumer-stats", settings.no_consumer_stats,
                   "Leave out the file of trainers");
  command.add_flag("--overwrite-stats", settings.overwrite_stats, "Replace files, not append");
  command.add_flag("--unique-stats", settings.unique_stats, "Put the run's id in the files' names");
}

void shrink_defaults(const CLI::App& command, ShuffleSettings& settings) {
  if (command.count("--num-rows") == 0) settings.table.num_rows = 200'000;
  if (command.count("--num-epochs") == 0) settings.num_epochs = 2;
  if (!settings.num_trials && !settings.trials_timeout) settings.num_trials = 1;
}

}  // namespace

void add_bench(CLI::App& program) {
  CLI::App& bench = *program.add_subcommand("bench", "Run a workload and measure it");
  CLI::App& command = *bench.add_subcommand(
      "shuffle", "Shuffle a Parquet table on disk every epoch, for trainers that only count");
  const auto settings = std::make_shared<ShuffleSettings>();
  const CLI::Option* smoke_test =
      command.add_flag("--smoke-test")->description("Make the defaults small");
  command.add_option("--output", settings->output, "For the result as JSON")
      ->envname("TEST_OUTPUT_JSON")
      ->type_name("FILE");
  add_data_flags(command, *settings);
  add_run_flags(command, *settings);
  add_cluster_flags(command, *settings);
  add_statistics_flags(command, *settings);
  command.callback([&command, settings, smoke_test] {
    if (smoke_test->count() > 0) shrink_defaults(command, *settings);
    settings->num_rows_given = command.count("--num-rows") > 0;
    run_shuffle_bench(*settings);
  });
}

}  // namespace headrace::cli
