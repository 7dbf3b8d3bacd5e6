// A minimal microbenchmark harness. Each file registers one static Suite.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace varilens::bench {

// The bytes that one item must read or write, and the size of the data that they are part of.
struct Traffic {
  double bytes = 0;
  double footprint = 0;  // if zero, the bytes of all items together
};

enum class Precision : bool { full, single };

// Prints a table row with the best time of `body`, divided by the `items` (samples, points, steps) that one
// call handles. From one item's floating-point operations and traffic it finds the nearer limit: that of
// the core's arithmetic, or of streaming through as much data.
void measure(const std::string& name, double items, const std::function<void()>& body, double flops = 0,
             Traffic traffic = {}, Precision precision = Precision::full);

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
