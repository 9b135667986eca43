# find_package(hip). A C++ target that links hip::device is compiled as HIP, for GPU_TARGETS.

include("${CMAKE_CURRENT_LIST_DIR}/hip-sdk.cmake")

if(NOT ROCM_PATH)
  set(ROCM_PATH "$ENV{ROCM_PATH}")
endif()
if(NOT ROCM_PATH)
  set(ROCM_PATH "${_wavecc_sdk}")
endif()
foreach(_name hip HIP)
  set(${_name}_INCLUDE_DIR "${_wavecc_sdk}/include")
  set(${_name}_INCLUDE_DIRS "${_wavecc_sdk}/include")
  set(${_name}_LIB_INSTALL_DIR "${_wavecc_sdk}/lib")
  if(EXISTS "${ROCM_PATH}/bin/hipcc")  # as in a root from `wavetool shims`
    set(${_name}_BIN_INSTALL_DIR "${ROCM_PATH}/bin")
    set(${_name}_HIPCC_EXECUTABLE "${ROCM_PATH}/bin/hipcc")
    set(${_name}_HIPCONFIG_EXECUTABLE "${ROCM_PATH}/bin/hipconfig")
  endif()
  set(${_name}_LIBRARIES hip::host hip::device)
  set(${_name}_LIBRARY hip::host hip::device)
endforeach()
set(HIP_PACKAGE_PREFIX_DIR "${_wavecc_sdk}")
if(NOT DEFINED GPU_TARGETS AND DEFINED AMDGPU_TARGETS)
  set(GPU_TARGETS "${AMDGPU_TARGETS}")
endif()
set(GPU_BUILD_TARGETS "${GPU_TARGETS}")

if(NOT TARGET hip::device)
  _wavecc_add_hip_targets(hip)
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE _targets)
  set_property(TARGET hip::device PROPERTY INTERFACE_COMPILE_OPTIONS
    "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-x hip>" "$<$<COMPILE_LANGUAGE:CXX>:${_targets}>")
  set_property(TARGET hip::device PROPERTY INTERFACE_LINK_OPTIONS
    "$<$<LINK_LANGUAGE:CXX>:--hip-link>" "$<$<LINK_LANGUAGE:CXX>:${_targets}>")
endif()
