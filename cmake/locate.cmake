# pip installs this folder where CMake looks if wavec++ is on PATH. It leads find_package(hip) to
# the SDK that wavec++ uses, and stands aside in a build with any other compiler.

set(_wavecc_hip "")
foreach(_compiler IN ITEMS "${CMAKE_HIP_COMPILER}" "${CMAKE_CXX_COMPILER}")
  if(NOT _wavecc_hip AND _compiler MATCHES "(^|/)wavec(c|[+][+])$")
    execute_process(COMMAND "${_compiler}" -v -print-targets OUTPUT_QUIET ERROR_VARIABLE _said)
    if(_said MATCHES "Found HIP installation: ([^\n]*), version")
      set(_wavecc_root "${CMAKE_MATCH_1}")
      foreach(_lib lib lib64 lib/x86_64-linux-gnu)
        if(NOT _wavecc_hip AND EXISTS "${_wavecc_root}/${_lib}/cmake/hip/hip-config.cmake")
          set(_wavecc_hip "${_wavecc_root}/${_lib}/cmake/hip")
        endif()
      endforeach()
    endif()
  endif()
endforeach()
