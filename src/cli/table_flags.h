#pragma once

#include "headrace/generate.h"
#include "whole_number.h"

namespace headrace::cli {

inline void add_table_flags(CLI::App& command, SyntheticTable& table) {
  add_whole_number(command, "--num-rows", table.num_rows, "Rows in all, as 8000000 or 8e6");
  add_whole_number(command, "--num-files", table.num_files, "Files, which share the rows evenly");
  add_whole_number(command, "--num-row-groups-per-file", table.num_row_groups_per_file,
                   "Row groups in each file");
  command.add_option("--max-row-group-skew", table.max_row_group_skew,
                     "How far a row group's size may stray from the mean: 0 to 1");
}

}  // namespace headrace::cli
