#include "common/execution.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <utility>
#include <vector>

namespace varilens {
namespace {

constexpr std::chrono::milliseconds poll_interval{50};

// Unwinds the other workers after one has failed; it never leaves parallel_for.
struct Cancelled : std::exception {};

}  // namespace

Execution::Execution(int threads, Poll poll) : threads_(std::max(threads, 1)), poll_(std::move(poll)) {}

void Execution::checkpoint() {
  if (cancelled_) throw Cancelled{};
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll_ < poll_interval) return;
  last_poll_ = now;
  poll_(done_);
}

void Execution::parallel_for(Index tasks, const std::function<void(Index, int)>& body) {
  std::atomic<Index> next = 0;
  std::exception_ptr failure;
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!cancelled_.exchange(true)) failure = std::current_exception();
    }
  };
  const auto work = [&](int worker) {
    guarded([&] {
      for (Index task = next++; task < tasks; task = next++) {
        checkpoint();
        body(task, worker);
      }
    });
  };

  std::vector<std::future<void>> helpers;
  guarded([&] {
    for (int worker = 1; worker < std::min<Index>(threads_, tasks); ++worker) {
      helpers.push_back(std::async(std::launch::async, work, worker));
    }
  });
  work(0);
  for (const auto& helper : helpers) {
    while (helper.wait_for(poll_interval) != std::future_status::ready) guarded([&] { checkpoint(); });
  }
  if (failure) {
    cancelled_ = false;
    std::rethrow_exception(failure);
  }
}

}  // namespace varilens
