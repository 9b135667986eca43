// Operations, events and graphs, and the tasks that they become.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include <hip/hip_runtime_api.h>

#include "handles.h"
#include "tasks.h"

namespace wavesim {

struct Capture;
struct Graph;
using NodeList = std::vector<hipGraphNode_t>;

struct Event {
  unsigned flags;
  std::shared_ptr<Task> recorded{};
  std::weak_ptr<Capture> capture{}; // in which it was last recorded, after these nodes:
  NodeList captured{};
};

struct KernelCall {
  hipKernelNodeParams parameters;
  std::vector<char> values;
  std::vector<void *> arguments; // into `values`
};

// What a stream or a node of a graph does.
struct Operation {
  hipGraphNodeType type = hipGraphNodeTypeEmpty;
  std::function<void()> body{};
  std::shared_ptr<KernelCall> call{};
  std::shared_ptr<Event> event{};
  std::shared_ptr<Graph> child{};
};

struct Node {
  Operation operation;
  NodeList needs;
};

struct Graph {
  std::map<hipGraphNode_t, Node> nodes; // in the order in which they were added

  // Nothing if it has a cycle.
  std::optional<NodeList> inOrder() const {
    std::map<hipGraphNode_t, size_t> waiting;
    std::multimap<hipGraphNode_t, hipGraphNode_t> followers;
    NodeList ordered;
    for (const auto &[handle, node] : nodes) {
      if (!(waiting[handle] = node.needs.size()))
        ordered.push_back(handle);
      for (hipGraphNode_t need : node.needs)
        followers.emplace(need, handle);
    }
    for (size_t done = 0; done < ordered.size(); ++done)
      for (auto [at, end] = followers.equal_range(ordered[done]); at != end; ++at)
        if (!--waiting[at->second])
          ordered.push_back(at->second);
    return ordered.size() == nodes.size() ? std::optional(ordered) : std::nullopt;
  }

  // Its nodes keep their handles, by which an executable graph is updated.
  std::shared_ptr<Graph> snapshot() const {
    auto copy = std::make_shared<Graph>(*this);
    for (auto &[handle, node] : copy->nodes)
      if (node.operation.child)
        node.operation.child = node.operation.child->snapshot();
    return copy;
  }
};

using Events = Handles<hipEvent_t, Event>;
using Graphs = Handles<hipGraph_t, Graph>;
using Executables = Handles<hipGraphExec_t, Graph>;
using Owners = Handles<hipGraphNode_t, Graph>; // of each node

inline hipGraphNode_t addNode(const std::shared_ptr<Graph> &graph, Node node) {
  const hipGraphNode_t handle = Owners::add(graph);
  graph->nodes[handle] = std::move(node);
  return handle;
}

inline void destroyGraph(hipGraph_t handle) {
  for (const auto &entry : Graphs::find(handle)->nodes)
    Owners::all().erase(entry.first);
  Graphs::all().erase(handle);
}

// Returns the task with which it ends.
inline std::shared_ptr<Task> schedule(const Operation &operation, Tasks needs) {
  if (operation.child) {
    const auto start = schedule({}, needs);
    std::map<hipGraphNode_t, std::shared_ptr<Task>> tasks;
    needs = {start};
    for (hipGraphNode_t handle : operation.child->inOrder().value_or(NodeList())) {
      const Node &node = operation.child->nodes[handle];
      Tasks own = {start};
      for (hipGraphNode_t need : node.needs)
        own.push_back(tasks[need]);
      needs.push_back(tasks[handle] = schedule(node.operation, own));
    }
  }
  if (operation.type == hipGraphNodeTypeWaitEvent)
    needs.push_back(operation.event->recorded);
  const bool isOfHost = operation.type == hipGraphNodeTypeHost;
  const auto task = Scheduler::instance().add(operation.body, isOfHost, std::move(needs));
  if (operation.type == hipGraphNodeTypeEventRecord)
    *operation.event = {operation.event->flags, task};
  return task;
}

} // namespace wavesim
