#include <algorithm>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

__global__ void relax(const int2 *edges, int count, int *depths, int level, int *changed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count && depths[edges[i].x] == level &&
      atomicCAS(&depths[edges[i].y], -1, level + 1) == -1)
    atomicOr(changed, 1);
}

// The longest of the shortest paths from the first name, in lines of the form "from to".
int eccentricity(const std::string &text) {
  std::unordered_map<std::string, int> numbers;
  auto number = [&](const std::string &name) {
    return numbers.emplace(name, numbers.size()).first->second;
  };
  std::vector<int2> edges;
  std::istringstream lines(text);
  for (std::string from, to; lines >> from >> to;) {
    int first = number(from);
    edges.push_back(make_int2(first, number(to)));
  }
  std::vector<int> depths(numbers.size(), -1);
  depths.at(0) = 0;
  DeviceBuffer<int2> graph(edges.data(), edges.size());
  DeviceBuffer<int> found(depths.data(), depths.size());
  for (int level = 0, changed = 1; changed; ++level) {
    DeviceBuffer<int> flag(1);
    relax<<<blocksFor(edges.size(), 256), 256>>>(graph.get(), edges.size(), found.get(), level,
                                                 flag.get());
    flag.copyTo(&changed);
  }
  found.copyTo(depths.data());
  return *std::max_element(depths.begin(), depths.end());
}
