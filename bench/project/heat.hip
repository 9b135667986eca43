#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

__global__ void diffuse(const double *now, double *next, int width, int height, double rate) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  auto at = [=](int dx, int dy) {
    return now[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
  };
  double around = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1);
  next[y * width + x] = at(0, 0) + rate * (around - 4 * at(0, 0));
}

void simulateHeat(std::vector<double> plate, int width, int steps, const std::string &path) {
  int height = plate.size() / width;
  DeviceBuffer<double> first(plate.data(), plate.size()), second(plate.size());
  double *now = first.get(), *next = second.get();
  dim3 grid(blocksFor(width, 32), blocksFor(height, 8));
  for (int step = 0; step < 2 * steps; ++step, std::swap(now, next))
    diffuse<<<grid, dim3(32, 8)>>>(now, next, width, height, 0.2);
  first.copyTo(plate.data());
  std::ofstream file(path);
  for (size_t i = 0; i < plate.size(); ++i)
    file << plate[i] << ((i + 1) % width ? ' ' : '\n');
}
