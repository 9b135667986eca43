// Asks NVIDIA's occupancy calculator for each line of the input, and prints the blocks that fit.
#include <cuda_occupancy.h>
#include <iostream>

int main() {
  cudaOccDeviceProp device;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;
  device.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = 32, device.numSms = 1, device.sharedMemPerBlock = 48 << 10;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  int threads;
  while (std::cin >> device.computeMajor >> device.computeMinor >>
         device.maxThreadsPerMultiprocessor >> device.sharedMemPerMultiprocessor >>
         device.reservedSharedMemPerBlock >> kernel.numRegs >> kernel.maxDynamicSharedSizeBytes >>
         kernel.numBlockBarriers >> threads) {
    device.sharedMemPerBlockOptin =
        device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads,
                                                kernel.maxDynamicSharedSizeBytes))
      return 1;
    std::cout << result.activeBlocksPerMultiprocessor << "\n";
  }
}
