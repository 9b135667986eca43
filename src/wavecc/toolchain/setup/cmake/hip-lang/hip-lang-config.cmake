# CMake loads this for enable_language(HIP).

include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-sdk.cmake")

if(NOT TARGET hip-lang::device)
  _wavecc_add_hip_targets(hip-lang)
  set_property(TARGET hip-lang::device PROPERTY INTERFACE_LINK_OPTIONS
    "$<$<LINK_LANGUAGE:HIP>:--hip-link>")
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)

# So that find_package(hip) gives the SDK that the compiler uses.
list(APPEND CMAKE_PREFIX_PATH "${_wavecc_sdk}")
list(REMOVE_DUPLICATES CMAKE_PREFIX_PATH)
