// The program's device code, and the host's names for what is in it.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <strings.h>
#include <vector>

#include <hip/hip_runtime_api.h>

#include "faults.h"
#include "memory.h"
#include "tasks.h"

namespace wavesim {

struct Device {
  const char *target;
  u32 waveSize, ldsLimit;
};

struct Function {
  const Module *module;
  const Kernel *kernel;
};

// It guards the program's names and handles, and is never held while a call waits for work.
std::unique_lock<std::recursive_mutex> exclusive() {
  static auto &mutex = *new std::recursive_mutex;
  return std::unique_lock(mutex);
}

// One source file: its code for each target.
using File = std::vector<const Module *>;

struct Name {
  File *file;
  std::string symbol;
  Region managed{};
};

struct Registry {
  File announced; // by the constructor that runs just ahead of a file's registration
  std::vector<Device> devices;
  std::map<const void *, Name> names;
  std::map<const void *, Function> functions;
};

static Registry &registry() {
  static Registry &all = *new Registry;
  return all;
}

static bool isNamed(const char *target, const char *wanted) {
  const size_t length = std::strlen(wanted);
  return !strncasecmp(target, wanted, length) && (!target[length] || target[length] == ':');
}

Device device() {
  const auto lock = exclusive();
  static const char *wanted = std::getenv("WAVECC_SIMULATE_TARGET");
  if (registry().devices.empty())
    return {"gfx906", 64, 64 << 10};
  std::string built;
  for (const Device &known : registry().devices) {
    if (!wanted || !*wanted || isNamed(known.target, wanted))
      return known;
    built += std::string(" ") + known.target;
  }
  fail("WAVECC_SIMULATE_TARGET is '%s', but the program was built for%s", wanted, built.c_str());
}

static const Module *moduleOf(const Name &name) {
  if (name.file->empty())
    fail("'%s' is in a file that was compiled without --gpu-simulate", name.symbol.c_str());
  for (const Module *module : *name.file)
    if (!std::strcmp(module->target, device().target))
      return module;
  return nullptr;
}

static const Variable *variableIn(const Module &module, const std::string &symbol) {
  for (u32 index = 0; index < module.variableCount; ++index)
    if (module.variables[index].address && module.variables[index].symbol == symbol)
      return &module.variables[index];
  return nullptr;
}

hipError_t findFunction(const void *handle, Function &found) {
  const auto lock = exclusive();
  if (auto known = registry().functions.find(handle); known != registry().functions.end()) {
    found = known->second;
    return hipSuccess;
  }
  const auto name = registry().names.find(handle);
  if (name == registry().names.end())
    return hipErrorInvalidDeviceFunction;
  const Module *module = moduleOf(name->second);
  if (!module)
    return hipErrorNoBinaryForGpu;
  for (u32 index = 0; index < module->kernelCount; ++index) {
    if (module->kernels[index].symbol == name->second.symbol) {
      found = registry().functions[handle] = {module, &module->kernels[index]};
      return hipSuccess;
    }
  }
  return hipErrorInvalidDeviceFunction;
}

hipError_t findSymbol(const void *handle, Region &found) {
  const auto lock = exclusive();
  const auto name = registry().names.find(handle);
  if (name == registry().names.end())
    return hipErrorInvalidSymbol;
  const Module *module = moduleOf(name->second);
  const Variable *variable = module ? variableIn(*module, name->second.symbol) : nullptr;
  if (!variable)
    return module ? hipErrorInvalidSymbol : hipErrorNoBinaryForGpu;
  const Region &managed = name->second.managed;
  found = managed.start ? managed : Region{variable->address, variable->size, Kind::Variable};
  return hipSuccess;
}

// Whether the program may free it.
bool isAllocation(const void *pointer) {
  const auto found = Memory::instance().find(pointer);
  if (!found || found->start != pointer)
    return false;
  Region variable;
  return found->kind == Kind::Device || found->kind == Kind::Host ||
         (found->kind == Kind::Managed && findSymbol(pointer, variable) != hipSuccess);
}

} // namespace wavesim

using namespace wavesim;

extern "C" {

// Its name is the linker's message to whoever links simulated code with the real runtime.
void wavecc_link_this_with_gpu_simulate(const Module *module) {
  if (module->version != kModuleVersion)
    fail("a file was compiled by another version of wavecc; compile it again");
  const auto lock = exclusive();
  Registry &all = registry();
  all.announced.push_back(module);
  const auto isSame = [=](Device known) { return !std::strcmp(known.target, module->target); };
  if (std::none_of(all.devices.begin(), all.devices.end(), isSame))
    all.devices.push_back({strdup(module->target), module->waveSize, module->ldsLimit});
  for (u32 index = 0; index < module->variableCount; ++index)
    if (const Variable &variable = module->variables[index]; variable.address)
      Memory::instance().add({variable.address, variable.size, Kind::Variable});
}

File *__hipRegisterFatBinary(const void *) {
  const auto lock = exclusive();
  File &announced = registry().announced;
  // An earlier file may have had nothing to register, so the latest of each target counts.
  File *file = new File(announced.rbegin(), announced.rend());
  announced.clear();
  return file;
}

// As in the real runtime, all work ends before code goes away, and so before the program does.
void __hipUnregisterFatBinary(File *file) {
  Scheduler::instance().finishAtExit();
  const auto lock = exclusive();
  Registry &all = registry();
  all.functions.clear();
  for (auto name = all.names.begin(); name != all.names.end();)
    name = name->second.file == file ? all.names.erase(name) : std::next(name);
  delete file;
}

void __hipRegisterFunction(File *file, const void *handle, const char *, const char *symbol) {
  const auto lock = exclusive();
  registry().names.insert({handle, {file, symbol}});
}

void __hipRegisterVar(File *file, const void *handle, const char *, const char *symbol) {
  __hipRegisterFunction(file, handle, symbol, symbol);
}

// The new offload driver's registration names these, whether or not there are any.
void __hipRegisterSurface() { fail("the simulator cannot run surfaces"); }
void __hipRegisterTexture() { fail("the simulator cannot run textures"); }

// Host and device each have a pointer, and both must lead to the one value.
void __hipRegisterManagedVar(File *file, char **pointer, const void *initial, const char *symbol,
                             size_t size, unsigned alignment) {
  const auto lock = exclusive();
  if (!*pointer) {
    *pointer = Memory::instance().allocate(size, Kind::Managed, alignment);
    if (!*pointer)
      fail("there is no room for the managed variable '%s'", symbol);
    std::memcpy(*pointer, initial, size);
  }
  for (const Module *module : *file)
    if (const Variable *variable = variableIn(*module, symbol))
      std::memcpy(variable->address, pointer, sizeof *pointer);
  registry().names.insert({*pointer, {file, symbol, {*pointer, size, Kind::Managed}}});
}

} // extern "C"
