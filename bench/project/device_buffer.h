#pragma once

#include <cstddef>
#include <stdexcept>

#include <hip/hip_runtime.h>

inline void check(hipError_t status) {
  if (status != hipSuccess)
    throw std::runtime_error(hipGetErrorString(status));
}

inline unsigned blocksFor(size_t items, unsigned threads) {
  return unsigned((items + threads - 1) / threads);
}

template <class T> class DeviceBuffer {
public:
  explicit DeviceBuffer(size_t size) : size_(size) {
    check(hipMalloc(&data_, size * sizeof(T)));
    check(hipMemset(data_, 0, size * sizeof(T)));
  }
  DeviceBuffer(const T *host, size_t size) : DeviceBuffer(size) {
    check(hipMemcpy(data_, host, size * sizeof(T), hipMemcpyHostToDevice));
  }
  DeviceBuffer(const DeviceBuffer &) = delete;
  ~DeviceBuffer() { (void)hipFree(data_); }

  T *get() const { return data_; }
  void copyTo(T *host) const {
    check(hipMemcpy(host, data_, size_ * sizeof(T), hipMemcpyDeviceToHost));
  }

private:
  T *data_ = nullptr;
  size_t size_;
};
