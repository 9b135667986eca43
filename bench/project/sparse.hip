#include <map>
#include <utility>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

__global__ void multiplyRows(const int *starts, const int *columns, const double *values,
                             const double *x, double *y, int rows) {
  constexpr int kLanes = 8;
  int thread = blockIdx.x * blockDim.x + threadIdx.x, row = thread / kLanes;
  if (row >= rows)
    return;
  double sum = 0;
  for (int i = starts[row] + thread % kLanes; i < starts[row + 1]; i += kLanes)
    sum += values[i] * x[columns[i]];
  for (int offset = kLanes / 2; offset > 0; offset /= 2)
    sum += __shfl_down(sum, offset, kLanes);
  if (thread % kLanes == 0)
    y[row] = sum;
}

std::vector<double> multiply(const std::map<std::pair<int, int>, double> &matrix,
                             std::vector<double> x) {
  int rows = x.size();
  std::vector<int> starts(rows + 1), columns;
  std::vector<double> values;
  for (const auto &[place, value] : matrix) {
    ++starts[place.first + 1];
    columns.push_back(place.second);
    values.push_back(value);
  }
  for (int row = 0; row < rows; ++row)
    starts[row + 1] += starts[row];
  DeviceBuffer<int> s(starts.data(), starts.size()), c(columns.data(), columns.size());
  DeviceBuffer<double> v(values.data(), values.size()), in(x.data(), rows), out(rows);
  multiplyRows<<<blocksFor(rows, 32), 256>>>(s.get(), c.get(), v.get(), in.get(), out.get(), rows);
  out.copyTo(x.data());
  return x;
}
