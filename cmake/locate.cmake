# pip installs this folder where CMake looks if wavec++ is on PATH. It leads find_package(hip) to
# the SDK that wavec++ uses, and stands aside in a build with any other compiler.

set(_wavecc_hip "")
foreach(_language HIP CXX)
  # It may be the shim hipcc, or stand behind ccache.
  separate_arguments(_compiler UNIX_COMMAND "${CMAKE_${_language}_COMPILER_ARG1}")
  list(INSERT _compiler 0 "${CMAKE_${_language}_COMPILER}")
  set(_said "")
  if(NOT _wavecc_hip AND CMAKE_${_language}_COMPILER)
    execute_process(COMMAND ${_compiler} --version OUTPUT_VARIABLE _said ERROR_QUIET)
  endif()
  if(_said MATCHES "wavecc version")
    execute_process(COMMAND ${_compiler} -v -print-targets OUTPUT_QUIET ERROR_VARIABLE _said)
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
