// The objects that a program knows by a handle.
#pragma once

#include <map>
#include <memory>

#include "abi.h"

namespace wavesim {

// The values below it are HIP's names for default streams. No handle is given out twice.
inline uintptr_t nextHandle = 0x1000;

// Its callers hold `exclusive()`.
template <class Handle, class Object> struct Handles {
  static auto &all() {
    static auto &objects = *new std::map<Handle, std::shared_ptr<Object>>;
    return objects;
  }

  static Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(nextHandle += 16);
    all()[handle] = std::move(object);
    return handle;
  }

  static std::shared_ptr<Object> find(Handle handle) {
    const auto entry = all().find(handle);
    return entry == all().end() ? nullptr : entry->second;
  }
};

} // namespace wavesim
