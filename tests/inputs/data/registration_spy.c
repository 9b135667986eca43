// Stands in for the HIP runtime's registration, and saves each bundle as it lies in memory.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct Wrapper {
  uint32_t magic, version;
  const char *bundle;
};

static uint64_t word(const char *place, size_t size) {
  uint64_t value = 0;
  memcpy(&value, place, size);
  return value;
}

static uint64_t length(const char *bundle) {
  if (!memcmp(bundle, "CCOB", 4))
    return word(bundle + 8, 4);
  uint64_t end = 0;
  const char *row = bundle + 32;
  for (uint64_t left = word(bundle + 24, 8); left; --left, row += 24 + word(row + 16, 8))
    if (word(row, 8) + word(row + 8, 8) > end)
      end = word(row, 8) + word(row + 8, 8);
  return end;
}

void **__hipRegisterFatBinary(const struct Wrapper *wrapper) {
  return (void **)wrapper->bundle;
}

void __hipRegisterFunction(const char *bundle, const void *stub, const char *name) {
  char path[256];
  snprintf(path, sizeof path, "registered-%s", name);
  FILE *file = fopen(path, "wb");
  fwrite(bundle, 1, length(bundle), file);
  fclose(file);
}

void __hipUnregisterFatBinary(void **handle) {}
