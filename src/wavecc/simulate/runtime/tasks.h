// The work that streams hold. It runs no earlier than it must, so that a program which fails to
// wait for it goes wrong in every run.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

#include "abi.h"

namespace wavesim {

using Clock = std::chrono::steady_clock;

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct Task {
  std::function<void()> body; // none for a task that only marks a place in its stream
  bool isOfHost;              // it gets a thread of its own, as it may wait for the host
  Tasks needs;
  u64 number = 0, lastVisit = 0;
  bool isStarted = false, isDone = false, wasQueried = false;
  Clock::time_point time{}; // when it was added, and later when it would have ended if not delayed
};

// A host that makes no call for this long may be polling memory, so its work starts unasked.
constexpr auto kLongestQuiet = std::chrono::microseconds(500'000);
constexpr auto kShortestQuiet = std::chrono::microseconds(1'000);
constexpr u32 kWaitsAfterPolling = 32; // after so many in a row, the host polls no longer
// One thread may poll memory while another keeps calling.
constexpr auto kOldest = std::chrono::seconds(10);
constexpr size_t kMostPending = 1 << 13; // a GPU's queue fills up too

class Scheduler {
public:
  static Scheduler &instance() {
    static Scheduler &scheduler = *new Scheduler;
    return scheduler;
  }

  std::shared_ptr<Task> add(std::function<void()> body, bool isOfHost, Tasks needs) {
    std::lock_guard lock(mutex_);
    const auto isIdle = [](const auto &need) { return !need || need->isDone; };
    needs.erase(std::remove_if(needs.begin(), needs.end(), isIdle), needs.end());
    auto task = std::make_shared<Task>(Task{std::move(body), isOfHost, std::move(needs)});
    task->number = ++count_;
    task->time = lastCall_ = Clock::now();
    if (count_ == 1) {
      owner_ = getpid();
      unasked_ = std::thread(&Scheduler::serveUnasked, this);
    }
    return pending_[count_] = task;
  }

  // The calling thread runs the goals and what they need, and nothing else.
  void finish(const Tasks &goals) {
    if (isInTask_) // it would wait for itself
      return;
    std::unique_lock lock(mutex_);
    for (Tasks left = inOrder(goals); !left.empty();) {
      if (!runReady(left, lock) && !left.empty())
        changed_.wait(lock);
    }
    if (++waitsInARow_ > kWaitsAfterPolling)
      quiet_ = kLongestQuiet;
  }

  void finishAll() { finish(pending()); }

  // The child of a fork has the parent's tasks, but not the threads that run them.
  void finishAtExit() {
    if (owner_ == getpid())
      finishAll();
  }

  // No thread may be left to run in a library that is unloaded.
  void close() {
    if (owner_ != getpid() || isInTask_)
      return;
    finishAll();
    std::unique_lock lock(mutex_);
    isClosed_ = true;
    wanted_.notify_one();
    lock.unlock();
    unasked_.join();
  }

  bool isDone(const std::shared_ptr<Task> &task) {
    std::lock_guard lock(mutex_);
    return !task || task->isDone;
  }

  bool isFull() {
    std::lock_guard lock(mutex_);
    return pending_.size() > kMostPending;
  }

  // The first query of a task finds it unfinished. A second one is polling, and gets it started.
  bool query(const std::shared_ptr<Task> &task) {
    std::unique_lock lock(mutex_);
    if (!task || task->isDone)
      return true;
    if (std::exchange(task->wasQueried, true)) {
      if (std::find(polled_.begin(), polled_.end(), task) == polled_.end())
        polled_.push_back(task);
      wanted_.notify_one();
      changed_.wait_for(lock, kShortestQuiet);
    }
    return task->isDone;
  }

private:
  Tasks pending() {
    std::lock_guard lock(mutex_);
    return allPending();
  }

  Tasks allPending() const {
    Tasks tasks;
    for (const auto &[_, task] : pending_)
      tasks.push_back(task);
    return tasks;
  }

  // Where nothing orders two tasks, the later one comes first, which is what a program that lacks
  // a dependency does not expect.
  Tasks inOrder(Tasks goals) {
    const auto isEarlier = [](const auto &a, const auto &b) { return a->number < b->number; };
    goals.erase(std::remove(goals.begin(), goals.end(), nullptr), goals.end());
    std::sort(goals.begin(), goals.end(), isEarlier);
    std::vector<std::pair<std::shared_ptr<Task>, bool>> stack;
    for (const auto &goal : goals)
      stack.emplace_back(goal, false);
    Tasks ordered;
    for (++visits_; !stack.empty();) {
      auto [task, isExpanded] = std::move(stack.back());
      stack.pop_back();
      if (isExpanded) {
        ordered.push_back(task);
      } else if (!task->isDone && std::exchange(task->lastVisit, visits_) != visits_) {
        stack.emplace_back(task, true);
        std::sort(task->needs.begin(), task->needs.end(), isEarlier);
        for (const auto &need : task->needs)
          stack.emplace_back(need, false);
      }
    }
    return ordered;
  }

  // Leaves in `tasks` those that are not done, and returns whether it started any.
  bool runReady(Tasks &tasks, std::unique_lock<std::mutex> &lock) {
    const auto isDone = [](const auto &task) { return task->isDone; };
    bool hasRun = false;
    for (const auto &task : tasks) {
      if (task->isStarted || !std::all_of(task->needs.begin(), task->needs.end(), isDone))
        continue;
      task->isStarted = hasRun = true;
      if (task->isOfHost) {
        std::thread([this, task] {
          std::unique_lock own(mutex_);
          run(*task, own);
        }).detach();
      } else {
        ++atWork_;
        run(*task, lock);
        --atWork_;
      }
    }
    tasks.erase(std::remove_if(tasks.begin(), tasks.end(), isDone), tasks.end());
    return hasRun;
  }

  void run(Task &task, std::unique_lock<std::mutex> &lock) {
    const Clock::time_point start = Clock::now();
    if (task.body) {
      lock.unlock();
      isInTask_ = true;
      std::exchange(task.body, nullptr)();
      isInTask_ = false;
      lock.lock();
    }
    task.isDone = true;
    lastCall_ = Clock::now();
    for (const auto &need : task.needs)
      task.time = std::max(task.time, need->time);
    task.time += lastCall_ - start;
    task.needs.clear();
    pending_.erase(task.number);
    changed_.notify_all();
    if (!polled_.empty())
      wanted_.notify_one();
  }

  // A host that polls time and again is made to wait less each time.
  void serveUnasked() {
    for (std::unique_lock lock(mutex_); !isClosed_;) {
      Tasks ordered = inOrder(polled_);
      if (ordered.empty())
        polled_.clear();
      if (runReady(ordered, lock))
        continue;
      wanted_.wait_for(lock, quiet_ / 2);
      const Clock::time_point now = Clock::now();
      if (pending_.empty() || atWork_)
        continue;
      if (now - lastCall_ >= quiet_ || now - pending_.begin()->second->time >= kOldest) {
        polled_ = allPending();
        waitsInARow_ = 0;
        quiet_ = std::max(quiet_ / 2, kShortestQuiet);
      }
    }
  }

  static inline thread_local bool isInTask_ = false;
  std::mutex mutex_;
  std::condition_variable changed_, wanted_;
  std::map<u64, std::shared_ptr<Task>> pending_;
  Tasks polled_;
  u64 count_ = 0, visits_ = 0;
  u32 atWork_ = 0, waitsInARow_ = 0;
  std::atomic<pid_t> owner_ = 0;
  std::thread unasked_;
  bool isClosed_ = false;
  Clock::time_point lastCall_;
  std::chrono::microseconds quiet_ = kLongestQuiet;
};

__attribute__((destructor)) static void closeScheduler() { Scheduler::instance().close(); }

} // namespace wavesim
