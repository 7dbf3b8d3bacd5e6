// A minimal microbenchmark harness. Each file registers one static Suite.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace varilens::bench {

// Prints the best time of `body`, divided by the `items` (samples, points, steps) that one call handles.
// With the floating-point operations of one item, it prints their rate too.
void measure(const std::string& name, double items, const std::function<void()>& body, double flops = 0);

struct Suite {
  const char* name;
  void (*run)();

  Suite(const char* suite_name, void (*body)()) : name(suite_name), run(body) { all().push_back(this); }

  static std::vector<const Suite*>& all() {
    static std::vector<const Suite*> suites;
    return suites;
  }
};

}  // namespace varilens::bench
