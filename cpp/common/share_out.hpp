// Threads only for work that repays them.
#pragma once

#include "common/execution.hpp"

namespace varilens {

// Execution::parallel_for, unless the `operations` of all tasks together would not repay starting a thread.
template <class Body>
void share_out(Execution& execution, Index tasks, Index operations, const Body& body) {
  constexpr Index worth_a_thread = 30'000'000;
  if (operations >= worth_a_thread) return execution.parallel_for(tasks, body);
  for (Index task = 0; task < tasks; ++task) body(task, 0);
}

}  // namespace varilens
