// HIP's calls that make graphs by hand, ask about them and launch them.
#include <cstdio>
#include <set>

#include "operations.h"
#include "streams.h"

using namespace wavesim;

namespace {

// Where a new node goes.
struct Position {
  hipGraphNode_t *node;
  hipGraph_t graph;
  const hipGraphNode_t *needs;
  size_t count;
};

hipError_t add(Position at, Operation operation) {
  const auto lock = exclusive();
  const auto graph = Graphs::find(at.graph);
  REQUIRE(at.node && graph && (at.needs || !at.count));
  const NodeList needs(at.needs, at.needs + at.count);
  REQUIRE(std::set(needs.begin(), needs.end()).size() == at.count);
  for (hipGraphNode_t need : needs)
    REQUIRE(graph->nodes.count(need));
  return answer(at.node, addNode(graph, {std::move(operation), needs}));
}

hipError_t addCopy(Position at, Box to, Box from, hipExtent extent, hipMemcpyKind direction) {
  Operation operation;
  TRY(makeCopy(operation, to, from, extent, direction));
  return add(at, operation);
}

hipError_t addWithEvent(Position at, hipGraphNodeType type, hipEvent_t handle) {
  const auto lock = exclusive();
  REQUIRE(Events::find(handle));
  return add(at, {type, {}, {}, Events::find(handle)});
}

hipError_t makeKernelNode(Operation &made, const hipKernelNodeParams *asked) {
  REQUIRE(asked && asked->func);
  if (asked->extra)
    fail("the simulator cannot run a kernel node whose arguments are given in 'extra'");
  return makeLaunch(made, asked->func, asked->gridDim, asked->blockDim, asked->kernelParams,
                    asked->sharedMemBytes);
}

hipError_t replaceKernel(const std::shared_ptr<Graph> &graph, hipGraphNode_t node,
                         const hipKernelNodeParams *asked) {
  REQUIRE(graph && graph->nodes.count(node) && graph->nodes[node].operation.call);
  return makeKernelNode(graph->nodes[node].operation, asked);
}

Node *findNode(hipGraphNode_t handle) {
  const auto graph = Owners::find(handle);
  return graph ? &graph->nodes[handle] : nullptr;
}

// With no array it gives their number. The rest of a longer array becomes null.
hipError_t list(const NodeList &found, hipGraphNode_t *nodes, size_t *count) {
  REQUIRE(count);
  for (size_t index = 0; nodes && index < *count; ++index)
    nodes[index] = index < found.size() ? found[index] : nullptr;
  return answer(count, nodes ? std::min(*count, found.size()) : found.size());
}

template <class Test>
hipError_t listIf(const std::shared_ptr<Graph> &graph, hipGraphNode_t *nodes, size_t *count,
                  Test holds) {
  REQUIRE(graph);
  NodeList found;
  for (const auto &[handle, node] : graph->nodes)
    if (holds(node.needs))
      found.push_back(handle);
  return list(found, nodes, count);
}

hipError_t changeEdges(hipGraph_t handle, const hipGraphNode_t *from, const hipGraphNode_t *to,
                       size_t count, bool adds) {
  const auto lock = exclusive();
  const auto graph = Graphs::find(handle);
  REQUIRE(graph && (!count || (from && to)));
  for (size_t index = 0; index < count; ++index) {
    REQUIRE(from[index] != to[index]);
    REQUIRE(graph->nodes.count(from[index]) && graph->nodes.count(to[index]));
    NodeList &needs = graph->nodes[to[index]].needs;
    const auto found = std::find(needs.begin(), needs.end(), from[index]);
    REQUIRE((found == needs.end()) == adds);
    if (adds)
      needs.push_back(from[index]);
    else
      needs.erase(found);
  }
  return hipSuccess;
}

// Nodes correspond by the order in which they were added.
hipGraphExecUpdateResult compare(const Graph &old, const Graph &now, hipGraphNode_t &culprit) {
  if (old.nodes.size() != now.nodes.size())
    return hipGraphExecUpdateErrorTopologyChanged;
  auto before = old.nodes.begin();
  for (const auto &[handle, node] : now.nodes) {
    const Node &former = before++->second;
    culprit = handle;
    if (node.operation.type != former.operation.type)
      return hipGraphExecUpdateErrorNodeTypeChanged;
    if (node.needs.size() != former.needs.size())
      return hipGraphExecUpdateErrorTopologyChanged;
  }
  culprit = nullptr;
  return hipGraphExecUpdateSuccess;
}

} // namespace

#define POSITION hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *needs, size_t count
#define THERE                                                                                      \
  Position { node, graph, needs, count }

hipError_t hipGraphAddEmptyNode(POSITION) { return add(THERE, {}); }

hipError_t hipGraphAddKernelNode(POSITION, const hipKernelNodeParams *asked) {
  Operation operation;
  TRY(makeKernelNode(operation, asked));
  return add(THERE, operation);
}

hipError_t hipGraphAddMemcpyNode(POSITION, const hipMemcpy3DParms *asked) {
  TRY(checkCopy(asked));
  return addCopy(THERE, boxOf(asked->dstPtr, asked->dstPos), boxOf(asked->srcPtr, asked->srcPos),
                 asked->extent, asked->kind);
}

hipError_t hipGraphAddMemcpyNode1D(POSITION, void *to, const void *from, size_t size,
                                   hipMemcpyKind direction) {
  REQUIRE(size);
  return addCopy(THERE, to, from, {size, 1, 1}, direction);
}

hipError_t hipGraphAddMemcpyNodeToSymbol(POSITION, const void *handle, const void *from,
                                         size_t size, size_t offset, hipMemcpyKind direction) {
  char *to;
  TRY(findPart(to, handle, size, offset, hipMemcpyHostToDevice, hipMemcpyHostToDevice));
  return hipGraphAddMemcpyNode1D(node, graph, needs, count, to, from, size, direction);
}

hipError_t hipGraphAddMemcpyNodeFromSymbol(POSITION, void *to, const void *handle, size_t size,
                                           size_t offset, hipMemcpyKind direction) {
  char *from;
  TRY(findPart(from, handle, size, offset, hipMemcpyDeviceToHost, hipMemcpyDeviceToHost));
  return hipGraphAddMemcpyNode1D(node, graph, needs, count, to, from, size, direction);
}

hipError_t hipGraphAddMemsetNode(POSITION, const hipMemsetParams *asked) {
  REQUIRE(asked && asked->width && asked->height);
  const u32 size = asked->elementSize;
  REQUIRE(size == 1 || size == 2 || size == 4);
  Operation operation;
  const hipExtent extent{product(asked->width, size), asked->height, 1};
  TRY(makeFill(operation, {asked->dst, asked->pitch}, extent, asked->value, size));
  return add(THERE, operation);
}

hipError_t hipGraphAddHostNode(POSITION, const hipHostNodeParams *asked) {
  REQUIRE(asked && asked->fn);
  return add(THERE, {hipGraphNodeTypeHost, [call = *asked] { call.fn(call.userData); }});
}

hipError_t hipGraphAddChildGraphNode(POSITION, hipGraph_t child) {
  const auto lock = exclusive();
  REQUIRE(Graphs::find(child) && Graphs::find(child)->inOrder());
  return add(THERE, {hipGraphNodeTypeGraph, {}, {}, {}, Graphs::find(child)->snapshot()});
}

hipError_t hipGraphAddEventRecordNode(POSITION, hipEvent_t event) {
  return addWithEvent(THERE, hipGraphNodeTypeEventRecord, event);
}

hipError_t hipGraphAddEventWaitNode(POSITION, hipEvent_t event) {
  return addWithEvent(THERE, hipGraphNodeTypeWaitEvent, event);
}

#undef POSITION
#undef THERE

hipError_t hipGraphCreate(hipGraph_t *graph, unsigned flags) {
  REQUIRE(graph && !flags);
  const auto lock = exclusive();
  return answer(graph, Graphs::add(std::make_shared<Graph>()));
}

hipError_t hipGraphClone(hipGraph_t *clone, hipGraph_t original) {
  const auto lock = exclusive();
  REQUIRE(clone && Graphs::find(original));
  const auto made = std::make_shared<Graph>(), source = Graphs::find(original)->snapshot();
  std::map<hipGraphNode_t, hipGraphNode_t> renamed;
  for (const auto &[handle, node] : source->nodes)
    renamed[handle] = addNode(made, node);
  for (auto &[handle, node] : made->nodes)
    for (hipGraphNode_t &need : node.needs)
      need = renamed[need];
  return answer(clone, Graphs::add(made));
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  const auto lock = exclusive();
  REQUIRE(Graphs::find(graph));
  for (const auto &[_, stream] : Streams::all())
    if (stream->capture && stream->capture->graph == graph)
      return result(hipErrorIllegalState);
  destroyGraph(graph);
  return hipSuccess;
}

hipError_t hipGraphDestroyNode(hipGraphNode_t handle) {
  const auto lock = exclusive();
  const auto graph = Owners::find(handle);
  REQUIRE(graph);
  graph->nodes.erase(handle);
  Owners::all().erase(handle);
  for (auto &[_, node] : graph->nodes)
    node.needs.erase(std::remove(node.needs.begin(), node.needs.end(), handle), node.needs.end());
  return hipSuccess;
}

hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t *from,
                                   const hipGraphNode_t *to, size_t count) {
  return changeEdges(graph, from, to, count, true);
}

hipError_t hipGraphRemoveDependencies(hipGraph_t graph, const hipGraphNode_t *from,
                                      const hipGraphNode_t *to, size_t count) {
  return changeEdges(graph, from, to, count, false);
}

hipError_t hipGraphGetNodes(hipGraph_t handle, hipGraphNode_t *nodes, size_t *count) {
  const auto lock = exclusive();
  const auto ordered = Graphs::find(handle) ? Graphs::find(handle)->inOrder() : std::nullopt;
  REQUIRE(ordered);
  return list(*ordered, nodes, count);
}

hipError_t hipGraphGetRootNodes(hipGraph_t graph, hipGraphNode_t *nodes, size_t *count) {
  const auto lock = exclusive();
  return listIf(Graphs::find(graph), nodes, count, [](auto &needs) { return needs.empty(); });
}

hipError_t hipGraphGetEdges(hipGraph_t handle, hipGraphNode_t *from, hipGraphNode_t *to,
                            size_t *count) {
  const auto lock = exclusive();
  REQUIRE(Graphs::find(handle) && count && !from == !to);
  NodeList tails, heads;
  for (const auto &[head, node] : Graphs::find(handle)->nodes) {
    tails.insert(tails.end(), node.needs.begin(), node.needs.end());
    heads.resize(tails.size(), head);
  }
  size_t room = *count;
  TRY(list(tails, from, &room));
  return list(heads, to, count);
}

hipError_t hipGraphNodeGetDependencies(hipGraphNode_t node, hipGraphNode_t *nodes, size_t *count) {
  const auto lock = exclusive();
  REQUIRE(findNode(node));
  return list(findNode(node)->needs, nodes, count);
}

hipError_t hipGraphNodeGetDependentNodes(hipGraphNode_t node, hipGraphNode_t *nodes,
                                         size_t *count) {
  const auto lock = exclusive();
  return listIf(Owners::find(node), nodes, count,
                [=](auto &needs) { return std::count(needs.begin(), needs.end(), node); });
}

hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType *type) {
  const auto lock = exclusive();
  REQUIRE(findNode(node));
  return answer(type, findNode(node)->operation.type);
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams *parameters) {
  const auto lock = exclusive();
  REQUIRE(findNode(node) && findNode(node)->operation.call);
  return answer(parameters, findNode(node)->operation.call->parameters);
}

hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t node, const hipKernelNodeParams *asked) {
  const auto lock = exclusive();
  return replaceKernel(Owners::find(node), node, asked);
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams *asked) {
  const auto lock = exclusive();
  return replaceKernel(Executables::find(executable), node, asked);
}

hipError_t hipGraphDebugDotPrint(hipGraph_t handle, const char *path, unsigned) {
  const auto lock = exclusive();
  REQUIRE(Graphs::find(handle) && path);
  std::FILE *file = std::fopen(path, "w");
  if (!file)
    return result(hipErrorOperatingSystem);
  std::fputs("digraph dot {\n", file);
  for (const auto &[head, node] : Graphs::find(handle)->nodes) {
    Function function;
    const auto &call = node.operation.call;
    const bool isKernel = call && !findFunction(call->parameters.func, function);
    std::fprintf(file, "\"%p\" [label=\"%s\"];\n", head, isKernel ? function.kernel->symbol : "");
    for (hipGraphNode_t tail : node.needs)
      std::fprintf(file, "\"%p\" -> \"%p\";\n", tail, head);
  }
  std::fputs("}\n", file);
  return result(std::fclose(file) ? hipErrorOperatingSystem : hipSuccess);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *executable, hipGraph_t handle,
                                        unsigned long long flags) {
  const auto lock = exclusive();
  const auto graph = Graphs::find(handle);
  REQUIRE(executable && graph && graph->inOrder());
  REQUIRE(!flags || flags == hipGraphInstantiateFlagAutoFreeOnLaunch ||
          flags == hipGraphInstantiateFlagUseNodePriority);
  return answer(executable, Executables::add(graph->snapshot()));
}

hipError_t hipGraphInstantiate(hipGraphExec_t *executable, hipGraph_t graph, hipGraphNode_t *,
                               char *, size_t) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

hipError_t hipGraphExecUpdate(hipGraphExec_t handle, hipGraph_t newer, hipGraphNode_t *culprit,
                              hipGraphExecUpdateResult *outcome) {
  const auto lock = exclusive();
  const auto executable = Executables::find(handle), graph = Graphs::find(newer);
  REQUIRE(executable && graph && culprit && outcome);
  *culprit = nullptr;
  if ((*outcome = compare(*executable, *graph, *culprit)))
    return result(hipErrorGraphExecUpdateFailure);
  auto node = executable->nodes.begin();
  const auto source = graph->snapshot();
  for (const auto &entry : source->nodes)
    node++->second.operation = entry.second.operation;
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  const auto lock = exclusive();
  REQUIRE(Executables::all().erase(executable));
  return hipSuccess;
}

hipError_t hipGraphUpload(hipGraphExec_t executable, hipStream_t stream) {
  const auto lock = exclusive();
  REQUIRE(Executables::find(executable));
  return result(findStream(stream) ? hipSuccess : hipErrorContextIsDestroyed);
}

hipError_t hipGraphLaunch(hipGraphExec_t handle, hipStream_t stream) {
  auto lock = exclusive();
  REQUIRE(Executables::find(handle));
  const auto graph = Executables::find(handle)->snapshot();
  lock.unlock();
  return submit(stream, {hipGraphNodeTypeGraph, {}, {}, {}, graph});
}
