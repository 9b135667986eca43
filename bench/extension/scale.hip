// A small PyTorch extension. The benchmark also builds it on <torch/extension.h>.
#include <ATen/ATen.h>
#include <hip/hip_runtime.h>

template <typename T> __global__ void scale_kernel(T *values, T factor, int64_t count) {
  int64_t index = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
  if (index < count)
    values[index] = values[index] * factor;
}

at::Tensor scale(const at::Tensor &input, double factor) {
  TORCH_CHECK(input.is_cuda(), "the input must be on a GPU");
  at::Tensor result = input.clone(at::MemoryFormat::Contiguous);
  int64_t count = result.numel();
  AT_DISPATCH_FLOATING_TYPES(result.scalar_type(), "scale", [&] {
    scale_kernel<<<(count + 255) / 256, 256>>>(result.data_ptr<scalar_t>(), scalar_t(factor), count);
  });
  return result;
}

#ifdef PYBIND11_MODULE
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("scale", &scale); }
#endif
