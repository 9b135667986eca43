#include <iomanip>
#include <iostream>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

struct Contract {
  float spot, strike, years;
};

__device__ float normalShare(float x) { return 0.5f * erfcf(-x * 0.70710678f); }

__global__ void price(const Contract *contracts, float2 *prices, int count, float rate,
                      float volatility) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  auto [spot, strike, years] = contracts[i];
  float spread = volatility * sqrtf(years), discounted = strike * expf(-rate * years);
  float d = logf(spot / discounted) / spread + spread / 2;
  float call = spot * normalShare(d) - discounted * normalShare(d - spread);
  prices[i] = make_float2(call, call - spot + discounted);
}

void printPrices(const std::vector<Contract> &contracts) {
  int count = contracts.size();
  DeviceBuffer<Contract> in(contracts.data(), count);
  DeviceBuffer<float2> out(count);
  price<<<blocksFor(count, 256), 256>>>(in.get(), out.get(), count, 0.02f, 0.3f);
  std::vector<float2> prices(count);
  out.copyTo(prices.data());
  for (float2 each : prices)
    std::cout << std::fixed << std::setprecision(2) << each.x << std::setw(10) << each.y << '\n';
}
