#pragma once

#include "report/summary.h"

namespace headrace::report {

/// Lists the checkpoints that are kept, and says which is the best and which the latest.
Html checkpoint_table(const RunSummary& run);

/// Lists what each source of a mix had given by the latest checkpoint, whose cursors say so.
Html mix_tables(const RunSummary& run);

}  // namespace headrace::report
