__global__ void kernel(int *x) { x[lane()] = VALUE; }
