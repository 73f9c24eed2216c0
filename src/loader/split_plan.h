#pragma once

#include "dataset/plan.h"
#include "dataset/store/scan_pipeline.h"

namespace headrace {

/// With `skip_bad_rows`, those must keep their places until a batch is made of them.
Feed make_feed(Input input, Program program, bool skip_bad_rows, uint64_t seed);

/// A plan's work, cut where its rows are stored or shuffled.
struct CutPlan {
  /// `input` has the inputs of the plan's whole program.
  CutPlan(const Plan& plan, Input input, bool skip_bad_rows, uint64_t seed);

  Program late;
  Feed early;
};

}  // namespace headrace
