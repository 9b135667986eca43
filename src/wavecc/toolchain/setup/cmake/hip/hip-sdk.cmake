# The SDK that `wavetool setup` made, for each of its packages.

get_filename_component(_wavecc_sdk "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)

function(_wavecc_add_runtime target name)
  if(NOT TARGET ${target})
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${_wavecc_sdk}/lib/lib${name}.so"
      INTERFACE_INCLUDE_DIRECTORIES "${_wavecc_sdk}/include"
      # The linker must see the libraries that the runtime needs.
      INTERFACE_LINK_DIRECTORIES "${_wavecc_sdk}/lib")
  endif()
endfunction()

function(_wavecc_add_hip_targets space)
  _wavecc_add_runtime(${space}::amdhip64 amdhip64)

  add_library(${space}::host INTERFACE IMPORTED)
  set_target_properties(${space}::host PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1
    INTERFACE_LINK_LIBRARIES ${space}::amdhip64)

  add_library(${space}::device INTERFACE IMPORTED)
  set_target_properties(${space}::device PROPERTIES INTERFACE_LINK_LIBRARIES ${space}::host)
endfunction()
