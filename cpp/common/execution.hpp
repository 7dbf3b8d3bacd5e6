// Threads, progress and interruption for one kernel call.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "common/views.hpp"

namespace varilens {

class Execution {
 public:
  // Runs on the constructing thread only, a few times a second, with the work done so far. It throws to
  // interrupt.
  using Poll = std::function<void(Index done)>;

  explicit Execution(int threads = 1, Poll poll = {});

  int threads() const { return threads_; }

  // Calls body(task, worker) once for each task in [0, tasks), with worker < min(threads(), tasks), so that
  // scratch memory can be kept per worker. Rethrows the first exception once all threads have stopped.
  // Threads last for one call: unlike a pool, that survives a fork.
  void parallel_for(Index tasks, const std::function<void(Index task, int worker)>& body);

  // Counts finished work, in whatever unit the kernel reports progress.
  void advance(Index work) { done_ += work; }

  // Throws if the call was interrupted. It happens between tasks; long tasks also call it themselves.
  void checkpoint();

 private:
  int threads_;
  Poll poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  std::atomic<Index> done_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace varilens
